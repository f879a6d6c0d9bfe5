/**
 * Chooses the workers on which a queued {@code Job} gets its first token soonest, from the {@code Ledger} of what they
 * have to do and the prefixes that they have cached. It only reads jobs. Plain Java, on the dispatcher's loop.
 */
@NullMarked
package dev.headgate.router.placement;

import org.jspecify.annotations.NullMarked;
