package dev.headgate.engine.cache;

import dev.headgate.engine.disk.DiskStore;
import dev.headgate.engine.index.KeyListener;
import dev.headgate.protocol.FileFailures;
import dev.headgate.protocol.cache.PrefixHash;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;

/** Puts a {@link DiskStore}'s changes on a thread of their own. A disk that is slow, full or broken only loses blocks. */
final class DiskTier {
    private static final Duration REFRESH_INTERVAL = Duration.ofMillis(250);
    private static final int MOST_QUEUED_CHORES = 64;

    /** Recovering from a failure lists the whole folder. So it then rests this many times as long as the failure took. */
    private static final int REST_FACTOR = 3;

    private interface Change {
        void make() throws IOException;
    }

    final DiskStore store;

    /** Runs every change. */
    final Executor keeper;

    private final Tiers.Disk config;
    private final Background background;
    private final TierMeter meter;
    private final AtomicInteger queuedTouches = new AtomicInteger();
    private final AtomicInteger queuedRemovals = new AtomicInteger();
    private long restUntilNanos;
    private volatile boolean closed;

    DiskTier(Tiers.Disk config, Background background, TierMeter meter, KeyListener listener) {
        try {
            this.store = new DiskStore(config.folder(), config.capacityBytes(), config.space(), listener);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        this.keeper = background.thread("cache-disk");
        this.config = config;
        this.background = background;
        this.meter = meter;
        this.restUntilNanos = background.nanoTime();
        attempt(store::open);
        refreshSoon();
    }

    /** {@code done} runs on the disk's thread once the pieces are no longer read, whatever the outcome. */
    void write(PrefixHash key, int seal, List<MemorySegment> pieces, boolean mayEvict, Runnable done) {
        keeper.execute(() -> {
            if (!attempt(() -> store.write(key, seal, pieces, mayEvict))) {
                meter.droppedBlocks.incrementAndGet();
            }
            done.run();
        });
    }

    void touch(List<PrefixHash> keys) {
        chore(keys, queuedTouches, () -> store.touch(keys));
    }

    /** Any thread may call it. */
    void remove(List<PrefixHash> keys) {
        chore(keys, queuedRemovals, () -> store.remove(keys));
    }

    CompletableFuture<Void> clear() {
        return CompletableFuture.runAsync(
                () -> {
                    try {
                        store.clear();
                    } catch (IOException e) {
                        throw new UncheckedIOException(describe(e), e);
                    }
                },
                keeper);
    }

    /** Touches these however much is queued, and then runs {@code done} on the disk's thread. */
    void touchThen(List<PrefixHash> keys, Runnable done) {
        keeper.execute(() -> {
            attempt(() -> store.touch(keys));
            done.run();
        });
    }

    void close() {
        closed = true;
    }

    private void chore(List<PrefixHash> keys, AtomicInteger queuedChores, Change change) {
        if (!keys.isEmpty() && queuedChores.get() < MOST_QUEUED_CHORES) {
            queuedChores.incrementAndGet();
            keeper.execute(() -> {
                queuedChores.decrementAndGet();
                attempt(change);
            });
        }
    }

    private void refreshSoon() {
        background.after(
                REFRESH_INTERVAL,
                () -> keeper.execute(() -> {
                    if (!closed) {
                        attempt(store::refresh);
                        refreshSoon();
                    }
                }));
    }

    private boolean attempt(Change change) {
        long start = background.nanoTime();
        if (closed || start - restUntilNanos < 0) {
            return false;
        }
        try {
            change.make();
            return true;
        } catch (IOException e) {
            long now = background.nanoTime();
            restUntilNanos = now + REST_FACTOR * (now - start);
            meter.warn(describe(e) + ". What it cannot keep will be computed again.");
            return false;
        }
    }

    private String describe(IOException e) {
        return "The disk cache in " + config.folder() + " cannot be written: " + FileFailures.reason(e);
    }
}
