/** Which tokens a grammar allows next. Only the engine's thread uses it. */
@NullMarked
package dev.headgate.engine.grammar;

import org.jspecify.annotations.NullMarked;
