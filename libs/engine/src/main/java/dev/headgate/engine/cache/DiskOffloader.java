package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.Block;

/** Writes the host tier's new blocks to disk, a few at a time, so that a flush or a removal never waits for many. */
final class DiskOffloader {
    private static final long MOST_BYTES_UNDER_WAY = 128 << 20;

    private final CacheStorage storage;
    private final HostTier host;
    private final Runnable onProgress;
    private int writingCells;

    /** @param onProgress runs on the engine's thread after each write */
    DiskOffloader(CacheStorage storage, Runnable onProgress) {
        this.storage = storage;
        this.host = storage.host();
        this.onProgress = onProgress;
    }

    /** Host cells whose content is on its way to disk, or in line for it. */
    int pendingCells() {
        return writingCells + host.unwrittenCells();
    }

    /** Releases the entry, and has it written in its turn if there is a disk. */
    void offer(HostTier.Entry entry) {
        if (storage.disk() != null) {
            host.markUnwritten(entry);
        }
        host.release(entry);
        advance();
    }

    boolean hasCapacityFor(Block.Kind kind) {
        return host.hasShareFor(kind, writingCells)
                && writingCells * storage.pool().blockBytes(Block.Kind.PAGE) < MOST_BYTES_UNDER_WAY;
    }

    /** Writes it now, and then releases it. */
    void write(HostTier.Entry entry, boolean mayEvict) {
        writingCells += entry.cells().length;
        requireNonNull(storage.disk())
                .write(
                        entry.key(),
                        host.seal(entry),
                        host.pieces(entry),
                        mayEvict,
                        () -> storage.engine().execute(() -> {
                            writingCells -= entry.cells().length;
                            host.release(entry);
                            advance();
                            onProgress.run();
                        }));
    }

    private void advance() {
        for (BlockId next; (next = host.firstUnwritten().orElse(null)) != null && hasCapacityFor(next.kind()); ) {
            host.unmark(next.key());
            host.pin(next.kind(), next.key()).ifPresent(entry -> write(entry, true));
        }
    }
}
