package dev.headgate.worker.boot;

import dev.headgate.launch.StartupException;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import java.util.Optional;

/**
 * Chooses the size of the KV pool, or explains with the numbers why it does not fit.
 *
 * @param tokens {@code --max-total-tokens}
 * @param fraction {@code --mem-fraction-static}
 */
record PoolSizing(
        CacheLayout layout,
        int contextLength,
        int runningRequests,
        long weightBytes,
        long availableBytes,
        Optional<Integer> tokens,
        Optional<Double> fraction) {

    /** What the JVM needs beside weights and pool. */
    static final long RUNTIME_BYTES = 400L << 20;

    /** A CPU host runs other things too, other workers among them. */
    private static final double DEFAULT_SHARE = 0.08;

    /** Small models would otherwise get far more pages than they can use. */
    private static final int DEFAULT_MAX_CONTEXTS = 8;

    /** Below this a default pool is too small to be of use. */
    private static final int DEFAULT_MIN_TOKENS = 2048;

    PoolShape shape() {

        long pageBytes = layout.blockBytes(Block.Kind.PAGE);
        long fixedBytes = fixedBytes();
        long pages = tokens.map(count -> (long) layout.pagesFor(count))
                .or(() -> fraction.map(share -> (long) (share * availableBytes - fixedBytes) / pageBytes))
                .orElseGet(() -> defaultPages(fixedBytes, pageBytes));
        if (pages < 1) {
            throw new StartupException("--mem-fraction-static leaves no memory for a KV pool beside " + fixedParts()
                    + ", of the " + mebibytes(availableBytes) + " available");
        }
        if (fixedBytes + pages * pageBytes + RUNTIME_BYTES > availableBytes) {
            throw new StartupException("not enough memory: " + fixedParts() + ", a KV pool of "
                    + pages * layout.pageTokens() + " tokens (" + mebibytes(pages * pageBytes) + ") and the runtime ("
                    + mebibytes(RUNTIME_BYTES) + ") exceed the " + mebibytes(availableBytes)
                    + " available; lower --max-total-tokens or --mem-fraction-static, or use a smaller model");
        }
        return new PoolShape(
                layout,
                (int) Math.min(pages, Integer.MAX_VALUE / layout.pageTokens()),
                stateSlots(layout, runningRequests));
    }

    /** One for each running request, and as many saved for the prefix cache. */
    static int stateSlots(CacheLayout layout, int runningRequests) {
        return layout.tail() == null ? 0 : Math.clamp(2L * runningRequests, 2, Integer.MAX_VALUE);
    }

    /** What does not depend on the number of pages. */
    long fixedBytes() {
        return weightBytes + stateSlots(layout, runningRequests) * layout.blockBytes(Block.Kind.TAIL);
    }

    String fixedParts() {
        String weights = "the weights (" + mebibytes(weightBytes) + ")";
        return layout.tail() == null
                ? weights
                : weights + " and the recurrent states for --max-running-requests " + runningRequests + " ("
                        + mebibytes(fixedBytes() - weightBytes) + ")";
    }

    private long defaultPages(long fixedBytes, long pageBytes) {
        long byShare = (long) (DEFAULT_SHARE * (availableBytes - fixedBytes)) / pageBytes;
        return Math.clamp(
                byShare,
                layout.pagesFor(Math.min(contextLength, DEFAULT_MIN_TOKENS)),
                (long) DEFAULT_MAX_CONTEXTS * layout.pagesFor(contextLength));
    }

    static String mebibytes(long bytes) {
        return Math.ceilDiv(bytes, 1 << 20) + " MiB";
    }
}
