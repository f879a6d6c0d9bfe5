/** Speculative decoding: guesses at a sequence's next tokens, and how many are worth checking in a step. A guess counts only
 * if it is the token that is then drawn, so nothing here can change an output. The engine's thread owns it all. */
@NullMarked
package dev.headgate.engine.draft;

import org.jspecify.annotations.NullMarked;
