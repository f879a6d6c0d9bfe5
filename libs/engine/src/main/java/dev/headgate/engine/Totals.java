package dev.headgate.engine;

import java.util.concurrent.atomic.AtomicLong;

/** What an engine has done since its start. The engine thread counts; any thread may read. */
public final class Totals {
    final AtomicLong steps = new AtomicLong();
    final AtomicLong prefilledTokens = new AtomicLong();
    final AtomicLong cachedTokens = new AtomicLong();
    final AtomicLong generatedTokens = new AtomicLong();
    final AtomicLong preemptions = new AtomicLong();
    final AtomicLong damagedPages = new AtomicLong();

    public long steps() {
        return steps.get();
    }

    /** Prompt tokens that this engine computed itself. */
    public long prefilledTokens() {
        return prefilledTokens.get();
    }

    public long cachedTokens() {
        return cachedTokens.get();
    }

    public long generatedTokens() {
        return generatedTokens.get();
    }

    /** Cached pages and tails of any tier that had changed or gone when they were next needed. */
    public long damagedPages() {
        return damagedPages.get();
    }

    public long preemptions() {
        return preemptions.get();
    }
}
