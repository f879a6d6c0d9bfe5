package dev.headgate.cli.bench;

import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One streamed request as the client saw it. Token counts are the server's, from its usage report.
 *
 * @param chunkNanos when each chunk of output arrived; never empty. A chunk may hold no token, or several
 * @param finishedNanos when the last chunk with a choice arrived
 */
public record Completion(
        long sentNanos,
        List<Long> chunkNanos,
        long finishedNanos,
        int promptTokens,
        int cachedTokens,
        int outputTokens) {

    long firstTokenNanos() {
        return chunkNanos.getFirst();
    }

    public double firstTokenMillis() {
        return (firstTokenNanos() - sentNanos) / 1e6;
    }

    /** The gaps between chunks that overlap a span of time. */
    Stream<Double> gapMillis(long fromNanos, long untilNanos) {
        return IntStream.range(1, chunkNanos.size())
                .filter(i -> chunkNanos.get(i) >= fromNanos && chunkNanos.get(i - 1) <= untilNanos)
                .mapToObj(i -> (chunkNanos.get(i) - chunkNanos.get(i - 1)) / 1e6);
    }
}
