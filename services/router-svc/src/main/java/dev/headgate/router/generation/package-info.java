/**
 * A request's life, in token ids. {@code Dispatcher} owns every {@code Request}; each of its choices is a {@code Sequence},
 * which runs in one {@code Attempt} after another until it finishes. Plain Java on one loop, with the clock and the
 * workers injected, so that the simulation runs it unchanged.
 */
@NullMarked
package dev.headgate.router.generation;

import org.jspecify.annotations.NullMarked;
