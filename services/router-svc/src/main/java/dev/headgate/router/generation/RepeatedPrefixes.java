package dev.headgate.router.generation;

import com.carrotsearch.hppc.LongHashSet;
import dev.headgate.protocol.message.Generation;

/** Knows the prefixes of recent prompts, long after any cache has lost them. So it tells whether more cache would help. */
final class RepeatedPrefixes {
    private static final int BLOCK_TOKENS = 128;

    /** In each of two generations: together some 100 million tokens, in 8 MiB. */
    private static final int MOST_BLOCKS = 390_000;

    private LongHashSet recent = new LongHashSet();
    private LongHashSet older = new LongHashSet();

    /** Remembers the prompt, and returns how many of its leading tokens it knew. It only advises, so a cheap hash will do. */
    int see(Generation generation) {
        int[] prompt = generation.promptIds();
        long hash = generation.scope().high();
        int repeated = 0;
        for (int end = BLOCK_TOKENS; end < prompt.length; end += BLOCK_TOKENS) {
            for (int position = end - BLOCK_TOKENS; position < end; position++) {
                hash = Long.rotateLeft((hash + prompt[position] + 1) * 0x9e3779b97f4a7c15L, 29);
            }
            if (recent.size() >= MOST_BLOCKS) {
                older = recent;
                recent = new LongHashSet();
            }
            boolean known = !recent.add(hash) || older.contains(hash);
            if (known && repeated == end - BLOCK_TOKENS) {
                repeated = end;
            }
        }
        return repeated;
    }
}
