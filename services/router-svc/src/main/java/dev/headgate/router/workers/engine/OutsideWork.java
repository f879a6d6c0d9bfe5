package dev.headgate.router.workers.engine;

import dev.headgate.protocol.net.Loop;
import java.time.Duration;

/**
 * Work that reaches an engine by another way than this router: what its reports count beyond our own requests. The
 * forecast takes it for a peer router's claim.
 */
final class OutsideWork {
    /** A report that is older says nothing any more. */
    private static final Duration LIFETIME = Duration.ofSeconds(6);

    private final Loop loop;
    private int lastSurplus = Integer.MAX_VALUE;
    private int requests;
    private int waiting;
    private double promptTokens;
    private long reportNanos;

    OutsideWork(Loop loop) {
        this.loop = loop;
    }

    /**
     * Reports lag, so only a surplus that two of them show counts.
     *
     * @param ours the most that this router had there while the report was under way
     */
    void onReport(EngineLoad load, int ours, double ourPromptTokens, double typicalPromptTokens) {
        int surplus = Math.max(0, load.running() + load.waiting() - ours);
        requests = Math.min(surplus, lastSurplus);
        lastSurplus = surplus;
        waiting = Math.min(requests, load.waiting());
        promptTokens = load.waitingTokens() < 0 || waiting == 0
                ? waiting * typicalPromptTokens
                : Math.max(0, load.waitingTokens() - ourPromptTokens);
        reportNanos = loop.nanoTime();
    }

    int requests() {
        return isFresh() ? requests : 0;
    }

    int waiting() {
        return isFresh() ? waiting : 0;
    }

    double promptTokens() {
        return isFresh() ? promptTokens : 0;
    }

    private boolean isFresh() {
        return loop.nanoTime() - reportNanos < LIFETIME.toNanos();
    }
}
