package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.handover.PeerBlocks;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalInt;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Brings a load's blocks from each tier to its {@link LoadTarget}, on threads of its own, and times them. */
final class BlockFetcher {
    /** A block in the host tier, which stays pinned until the load target is closed. */
    record Pinned(LoadTarget.Part part, List<MemorySegment> pieces, int seal) {}

    /** In a row. A request that is aborted fails a read or two as well. */
    private static final int PEER_FAILURES_TO_GIVE_UP = 6;

    private static final double UNREACHABLE_SECONDS_PER_PAGE = 1;

    private final AtomicInteger peerFailures = new AtomicInteger();
    private final CacheStorage storage;
    private final Executor copier;

    /** Apart from the copier, so that a stalled disk holds up no other tier. */
    private final Executor diskReader;

    private @Nullable MemorySegment diskBuffer;

    BlockFetcher(CacheStorage storage) {
        this.storage = storage;
        this.copier = storage.background().thread("cache-load");
        this.diskReader = storage.background().thread("cache-read");
    }

    CompletableFuture<?> fromHost(List<Pinned> blocks, LoadTarget target) {
        return inTurn(
                blocks,
                target,
                copier,
                block -> timed(block.part(), () -> target.write(block.part(), block.pieces(), block.seal())));
    }

    /** Goes on past a bad block. Those behind it may be bad too, and would keep good ones from being written. */
    CompletableFuture<?> fromDisk(List<LoadTarget.Part> parts, LoadTarget target) {
        List<PrefixHash> bad = new ArrayList<>();
        return inTurn(
                        parts,
                        target,
                        diskReader,
                        part -> timed(part, () -> {
                            if (!read(part, target)) {
                                bad.add(part.key());
                            }
                        }))
                .thenRun(() -> {
                    if (!bad.isEmpty()) {
                        requireNonNull(storage.disk()).remove(bad);
                    }
                });
    }

    private boolean read(LoadTarget.Part part, LoadTarget target) {
        if (diskBuffer == null) {
            diskBuffer = Arena.ofAuto().allocate(Math.max(bytes(Block.Kind.PAGE), bytes(Block.Kind.TAIL)));
        }
        List<MemorySegment> pieces = List.of(diskBuffer.asSlice(0, bytes(part.kind())));
        OptionalInt seal = requireNonNull(storage.disk()).store.read(part.key(), pieces);
        if (seal.isEmpty()) {
            target.reject(part);
            return false;
        }
        return target.write(part, pieces, seal.getAsInt());
    }

    /** Stops at the first read that fails. */
    CompletableFuture<?> fromPeer(List<LoadTarget.Part> parts, PeerBlocks peer, LoadTarget target) {
        var done = new CompletableFuture<@Nullable Void>();
        readNext(parts.iterator(), peer, target, done);
        return done;
    }

    private void readNext(
            Iterator<LoadTarget.Part> parts,
            PeerBlocks peer,
            LoadTarget target,
            CompletableFuture<@Nullable Void> done) {
        if (!parts.hasNext() || !target.open()) {
            done.complete(null);
            return;
        }
        LoadTarget.Part part = parts.next();
        int seal = requireNonNull(peer.held().find(part.kind(), part.page())).seal();
        var buffer = MemorySegment.ofArray(new byte[Math.toIntExact(bytes(part.kind()))]);
        long start = storage.background().nanoTime();
        var _ = peer.read(part.kind(), part.page(), buffer)
                .thenApplyAsync(_ -> target.write(part, List.of(buffer), seal), copier)
                .whenComplete((sound, error) -> {
                    if (error == null && sound) {
                        storage.meter(Tier.PEER).moved(buffer.byteSize(), start);
                        peerFailures.set(0);
                        readNext(parts, peer, target, done);
                    } else {
                        if (error != null && peerFailures.incrementAndGet() >= PEER_FAILURES_TO_GIVE_UP) {
                            giveUpOnPeers(peer, error);
                        }
                        done.complete(null);
                    }
                });
    }

    /** So that neither this worker nor the router goes on counting on them. */
    private void giveUpOnPeers(PeerBlocks peer, Throwable error) {
        TierMeter meter = storage.meter(Tier.PEER);
        meter.stalled(UNREACHABLE_SECONDS_PER_PAGE / bytes(Block.Kind.PAGE));
        meter.warn("What decode worker " + peer.room().decode().url()
                + " holds cannot be read, and is computed again: "
                + requireNonNullElse(error.getCause(), error).getMessage());
    }

    private static <T> CompletableFuture<?> inTurn(
            List<T> blocks, LoadTarget target, Executor thread, Consumer<T> fetch) {
        return blocks.isEmpty()
                ? CompletableFuture.completedFuture(null)
                : CompletableFuture.runAsync(
                        () -> blocks.stream().takeWhile(_ -> target.open()).forEach(fetch), thread);
    }

    private void timed(LoadTarget.Part part, Runnable fetch) {
        long start = storage.background().nanoTime();
        fetch.run();
        storage.meter(part.tier()).moved(bytes(part.kind()), start);
    }

    private long bytes(Block.Kind kind) {
        return storage.pool().blockBytes(kind);
    }
}
