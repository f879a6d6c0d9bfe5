/** Structures over numbered slots, in plain arrays: millions of entries cost the garbage collector nothing. */
@NullMarked
package dev.headgate.engine.index;

import org.jspecify.annotations.NullMarked;
