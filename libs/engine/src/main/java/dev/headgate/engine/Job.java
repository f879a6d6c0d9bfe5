package dev.headgate.engine;

import dev.headgate.protocol.handover.PeerBlocks;
import dev.headgate.protocol.message.Generation;
import org.jspecify.annotations.Nullable;

/** What a worker asks of its engine. */
public sealed interface Job {

    Generation generation();

    /**
     * Prefill for a KV transfer: compute the known tokens, sample the next one, and keep the cache pinned until the
     * ticket is closed.
     *
     * @param borrower what the one who asks has already, if anything
     */
    record Lend(Generation generation, @Nullable PeerBlocks borrower) implements Job {}

    /**
     * Produce the whole output.
     *
     * @param localPrefillTokens with more uncached tokens than this, the engine reserves slots and waits for them to be
     *     filled; that holds for a resumption after preemption too
     * @param useDisk whether its prompt may come from the disk tier; a resumption always may
     */
    record Generate(Generation generation, int localPrefillTokens, boolean useDisk) implements Job {
        public static Generate locally(Generation generation) {
            return new Generate(generation, Integer.MAX_VALUE, true);
        }
    }
}
