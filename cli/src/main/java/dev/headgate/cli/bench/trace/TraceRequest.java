package dev.headgate.cli.bench.trace;

import dev.headgate.cli.bench.Prompts;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * One request of a trace.
 *
 * @param blockIds each stands for one block of the prompt and all before it; the last block may be partial
 */
record TraceRequest(double atMillis, int inputTokens, int outputTokens, long[] blockIds, int blockTokens) {
    TraceRequest shrunk(int divisor) {
        return new TraceRequest(
                atMillis,
                Math.ceilDiv(inputTokens, divisor),
                Math.ceilDiv(outputTokens, divisor),
                blockIds,
                blockTokens / divisor);
    }

    int tokensIn(int block) {
        return Math.clamp(inputTokens - (long) block * blockTokens, 0, blockTokens);
    }

    /** Equal ids give equal tokens under one seed. */
    int[] prompt(long seed) {
        long salt = new SplittableRandom(seed).nextLong();
        return IntStream.range(0, blockIds.length)
                .flatMap(block -> Prompts.ids(new SplittableRandom(salt + blockIds[block]), tokensIn(block)))
                .toArray();
    }
}
