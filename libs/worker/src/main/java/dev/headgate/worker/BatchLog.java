package dev.headgate.worker;

import dev.headgate.engine.Engine;
import dev.headgate.engine.Totals;
import dev.headgate.protocol.message.LoadReport;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/** Logs the engine's steps: each kind at most once in its interval, with the sums since its last line. */
public final class BatchLog {
    private static final Duration PREFILL_INTERVAL = Duration.ofSeconds(1);
    private static final Duration DECODE_INTERVAL = Duration.ofSeconds(5);

    private final Engine engine;
    private final int pagesTotal;
    private final LongSupplier nanoClock;
    private final Consumer<String> log;
    private final List<Kind> kinds;

    public BatchLog(Engine engine, int pagesTotal, LongSupplier nanoClock, Consumer<String> log) {
        this.engine = engine;
        this.pagesTotal = pagesTotal;
        this.nanoClock = nanoClock;
        this.log = log;
        Totals totals = engine.totals();
        this.kinds = List.of(
                new Kind("prefill", PREFILL_INTERVAL, totals::prefilledTokens, totals::promptStepNanos),
                new Kind("decode", DECODE_INTERVAL, totals::decodedTokens, totals::decodeStepNanos));
    }

    /** Call on the engine's thread. */
    public void afterStep() {
        kinds.forEach(Kind::afterStep);
    }

    private final class Kind {
        private final String name;
        private final Duration interval;
        private final LongSupplier tokens;
        private final LongSupplier nanos;
        private long dueNanos = nanoClock.getAsLong();
        private long seenNanos;
        private long steps;
        private long loggedTokens;
        private long loggedCachedTokens;
        private long loggedNanos;

        Kind(String name, Duration interval, LongSupplier tokens, LongSupplier nanos) {
            this.name = name;
            this.interval = interval;
            this.tokens = tokens;
            this.nanos = nanos;
        }

        void afterStep() {
            if (nanos.getAsLong() == seenNanos) {
                return;
            }
            seenNanos = nanos.getAsLong();
            steps++;
            long now = nanoClock.getAsLong();
            if (now - dueNanos >= 0) {
                dueNanos = now + interval.toNanos();
                log.accept(line());
                steps = 0;
                loggedTokens = tokens.getAsLong();
                loggedCachedTokens = engine.totals().cachedTokens();
                loggedNanos = seenNanos;
            }
        }

        private String line() {
            LoadReport.Load load = engine.load();
            long newTokens = tokens.getAsLong() - loggedTokens;
            return name + " batch steps=" + steps
                    + " new_tokens=" + newTokens
                    + " cached_tokens=" + (engine.totals().cachedTokens() - loggedCachedTokens)
                    + " running=" + load.runningRequests()
                    + " queued=" + load.waitingRequests()
                    + " pending_tokens=" + engine.pendingTokens()
                    + " pool_use=" + Math.round(100.0 * load.pagesInUse() / pagesTotal) + "%"
                    + " tokens_per_s=" + Math.round(newTokens * 1e9 / (seenNanos - loggedNanos));
        }
    }
}
