package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.Block;

/** Writes the host tier's new blocks to disk, a few at a time, so that a flush or a removal never waits for many. */
final class Spiller {
    private static final long MOST_BYTES_UNDER_WAY = 128 << 20;

    private final Stores stores;
    private final HostTier host;
    private final Runnable onProgress;
    private int writingCells;

    /** @param onProgress runs on the engine's thread after each write */
    Spiller(Stores stores, Runnable onProgress) {
        this.stores = stores;
        this.host = stores.host();
        this.onProgress = onProgress;
    }

    /** Host cells whose content is on its way to disk, or in line for it. */
    int pendingCells() {
        return writingCells + host.unwrittenCells();
    }

    /** Releases the entry, and has it written in its turn if there is a disk. */
    void offer(HostTier.Entry entry) {
        if (stores.disk() != null) {
            host.markUnwritten(entry);
        }
        host.release(entry);
        advance();
    }

    boolean hasRoomFor(Block.Kind kind) {
        return host.hasShareFor(kind, writingCells)
                && writingCells * stores.pool().blockBytes(Block.Kind.PAGE) < MOST_BYTES_UNDER_WAY;
    }

    /** Writes it now, and then releases it. */
    void write(HostTier.Entry entry, boolean mayEvict) {
        writingCells += entry.cells().length;
        requireNonNull(stores.disk())
                .write(
                        entry.key(),
                        host.seal(entry),
                        host.pieces(entry),
                        mayEvict,
                        () -> stores.engine().execute(() -> {
                            writingCells -= entry.cells().length;
                            host.release(entry);
                            advance();
                            onProgress.run();
                        }));
    }

    private void advance() {
        for (Named next; (next = host.firstUnwritten().orElse(null)) != null && hasRoomFor(next.kind()); ) {
            host.unmark(next.key());
            host.pin(next.kind(), next.key()).ifPresent(entry -> write(entry, true));
        }
    }
}
