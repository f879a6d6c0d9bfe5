/** Which tokens a grammar allows next. The engine's thread asks, and the thread of {@code Masks} works it out. */
@NullMarked
package dev.headgate.engine.grammar;

import org.jspecify.annotations.NullMarked;
