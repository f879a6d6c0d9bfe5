package dev.headgate.router.workers.engine;

import dev.headgate.protocol.net.Loop;
import java.time.Duration;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * How many requests to keep on an engine: as many as it runs at once, and no more than add to its throughput. Any more
 * would wait where they have no deadline and no fair order. The limit falls to what the engine was seen to manage, is
 * held there for a while, and then rises for as long as the engine keeps up.
 */
final class Concurrency {
    private static final Duration FIRST_HOLD = Duration.ofSeconds(4);
    private static final int MOST_HOLD_DOUBLINGS = 3;

    /** Throughput has stopped growing where more requests add less than this share of what they would in proportion. */
    private static final double LEAST_GAIN = 0.08;

    private static final double SAMPLES_TO_JUDGE = 6;
    private static final double KEPT_PER_SAMPLE = 0.95;

    /** Requests that shared the engine with about as many others. By Little's law they give its throughput. */
    private static final class Level {
        double samples;
        double requests;
        double tokens;
        double seconds;

        void add(double kept, double moreSamples, double moreRequests, double moreTokens, double moreSeconds) {
            samples = kept * samples + moreSamples;
            requests = kept * requests + moreRequests;
            tokens = kept * tokens + moreTokens;
            seconds = kept * seconds + moreSeconds;
        }

        double meanRequests() {
            return requests / samples;
        }

        double throughput() {
            return tokens / seconds;
        }
    }

    private final Loop loop;

    /** By the power of two below their concurrency. */
    private final NavigableMap<Integer, Level> levels = new TreeMap<>();

    private int most;
    private int limit;
    private int stride = 1;
    private int setbacks;
    private int lastSetback;
    private long heldUntilNanos;

    Concurrency(Loop loop, int most, int assumed) {
        this.loop = loop;
        this.most = most;
        this.limit = assumed;
        this.heldUntilNanos = loop.nanoTime();
    }

    int limit() {
        return Math.min(limit, most);
    }

    void onDeclared(int slots) {
        most = slots;
    }

    /** A request waits inside the engine, which runs so many others. */
    void onQueuedBehind(int running) {
        int slots = Math.max(1, running);
        if (slots < limit()) {
            setbacks = slots == lastSetback ? Math.min(setbacks + 1, MOST_HOLD_DOUBLINGS) : 0;
            lastSetback = slots;
            limit = slots;
        }
        stride = 1;
        heldUntilNanos = loop.nanoTime() + (FIRST_HOLD.toNanos() << setbacks);
    }

    /** The engine was seen to run so many at once. */
    void onRunning(double running) {
        if (running >= limit() && limit < most && loop.nanoTime() - heldUntilNanos >= 0) {
            limit += stride;
            stride = Math.min(2 * stride, limit);
        }
    }

    /**
     * For an engine that reports no queue.
     *
     * @param requests how many were on the engine with this one, itself included
     */
    void onReply(double requests, double tokens, double seconds) {
        int key = Integer.highestOneBit((int) Math.max(1, Math.round(requests)));
        Level level = levels.computeIfAbsent(key, _ -> new Level());
        level.add(KEPT_PER_SAMPLE, 1, requests, requests * tokens, seconds);
        for (Map.Entry<Integer, Level> lower : levels.headMap(key).entrySet()) {
            if (isFlatFrom(lower.getKey(), lower.getValue())) {
                onQueuedBehind((int) Math.ceil(knee(lower.getKey(), lower.getValue())));
                // The next rise measures them afresh.
                levels.tailMap(lower.getKey(), false).clear();
                return;
            }
        }
        // This level may never be measured again, and those above it are held against it.
        if (level.samples >= Math.min(2 * SAMPLES_TO_JUDGE, 3 * requests)) {
            onRunning(Math.ceil(requests));
        }
    }

    /** The fewest requests that would give a level's throughput, at the rate for each that the level below it had. */
    private double knee(int key, Level level) {
        Level below = levels.getOrDefault(key / 2, level);
        return Math.max(
                key, Math.min(level.meanRequests(), below.meanRequests() * level.throughput() / below.throughput()));
    }

    private boolean isFlatFrom(int key, Level base) {
        var higher = new Level();
        levels.tailMap(key, false)
                .values()
                .forEach(level -> higher.add(1, level.samples, level.requests, level.tokens, level.seconds));
        double more = higher.meanRequests() / knee(key, base);
        return base.samples >= SAMPLES_TO_JUDGE / 2
                && higher.samples >= SAMPLES_TO_JUDGE
                && more >= 1.8
                && levels.tailMap(key, false).values().stream()
                        .allMatch(level ->
                                level.throughput() / base.throughput() - 1 < LEAST_GAIN * (Math.min(more, 4) - 1));
    }
}
