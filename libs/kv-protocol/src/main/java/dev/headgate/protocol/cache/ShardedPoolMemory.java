package dev.headgate.protocol.cache;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * The pools of a worker's ranks, seen as the one pool that a single rank would have. So KV transfers, checksums and the
 * cache's tiers are the same at every rank count, and see one copy of what several ranks hold.
 */
final class ShardedPoolMemory implements PoolMemory {
    private final List<RankMemory> ranks;
    private final List<RankMemory> parts;
    private final int copies;
    private final long pagePartBytes;
    private final long statePartBytes;
    private final long firstState;
    private final Staging staging = new Staging();

    ShardedPoolMemory(PoolShape shape, List<? extends RankMemory> ranks) {
        CacheLayout layout = shape.layout();
        int count = layout.partsAmong(ranks.size());
        this.ranks = List.copyOf(ranks);
        this.copies = ranks.size() / count;
        this.parts = IntStream.range(0, count)
                .<RankMemory>mapToObj(part -> ranks.get(part * copies))
                .toList();
        this.pagePartBytes = layout.blockBytes(Block.Kind.PAGE) / count;
        this.statePartBytes = layout.blockBytes(Block.Kind.TAIL) / count;
        this.firstState = shape.pages() * layout.blockBytes(Block.Kind.PAGE);
    }

    @Override
    public List<RankMemory> parts() {
        return parts;
    }

    @Override
    public List<Piece> locate(long offset, long bytes) {
        if (parts.size() == 1) {
            return parts.getFirst().locate(offset, bytes);
        }
        List<Piece> pieces = new ArrayList<>();
        for (long at = offset; at < offset + bytes; at += pieces.getLast().bytes()) {
            long start = at < firstState ? 0 : firstState;
            long partBytes = at < firstState ? pagePartBytes : statePartBytes;
            long run = (at - start) / partBytes;
            long within = (at - start) % partBytes;
            pieces.addAll(parts.get((int) (run % parts.size()))
                    .locate(
                            start / parts.size() + run / parts.size() * partBytes + within,
                            Math.min(partBytes - within, offset + bytes - at)));
        }
        return pieces;
    }

    /** Whole blocks only. */
    @Override
    public void copy(long fromOffset, long toOffset, long bytes) {
        ranks.forEach(rank -> rank.copy(fromOffset / parts.size(), toOffset / parts.size(), bytes / parts.size()));
    }

    /** Slices only, since each lies in one part. */
    @Override
    public int[] checksums(long[] offsets, long[] lengths) {
        Piece[] slices = new Piece[offsets.length];
        Arrays.setAll(slices, i -> locate(offsets[i], lengths[i]).getFirst());
        int[] checksums = new int[offsets.length];
        takeChecksums(0, slices, checksums);
        return checksums;
    }

    /** Every part starts before any is waited for. */
    private void takeChecksums(int part, Piece[] slices, int[] checksums) {
        if (part == parts.size()) {
            return;
        }
        int[] held = IntStream.range(0, slices.length)
                .filter(i -> slices[i].memory().equals(parts.get(part)))
                .toArray();
        int[] sums = parts.get(part)
                .checksums(
                        IntStream.of(held).mapToLong(i -> slices[i].offset()).toArray(),
                        IntStream.of(held).mapToLong(i -> slices[i].bytes()).toArray(),
                        () -> takeChecksums(part + 1, slices, checksums));
        for (int i = 0; i < held.length; i++) {
            checksums[held[i]] = sums[i];
        }
    }

    @Override
    public MemorySegment read(long offset, long bytes) {
        if (parts.size() == 1) {
            return parts.getFirst().read(offset, bytes);
        }
        MemorySegment host = Staging.buffer(bytes);
        save(offset, host);
        return host;
    }

    @Override
    public void save(long offset, MemorySegment host) {
        eachPiece(offset, host, (piece, bytes) -> piece.memory().save(piece.offset(), bytes));
    }

    @Override
    public void restore(long offset, MemorySegment host) {
        eachPiece(offset, host, (piece, bytes) -> {
            piece.memory().restore(piece.offset(), bytes);
            replicate(piece);
        });
    }

    @Override
    public CompletionStage<?> write(long offset, long bytes, Source source, Executor copier) {
        return staging.write(bytes, source, host -> restore(offset, host), copier);
    }

    @Override
    public CompletionStage<?> replicate(long offset, long bytes, Executor copier) {
        return CompletableFuture.runAsync(() -> locate(offset, bytes).forEach(this::replicate), copier);
    }

    private void replicate(Piece piece) {
        int first = ranks.indexOf(piece.memory());
        ranks.subList(first + 1, first + copies)
                .forEach(copy -> copy.copyFrom(piece.memory(), piece.offset(), piece.bytes()));
    }

    private void eachPiece(long offset, MemorySegment host, BiConsumer<Piece, MemorySegment> action) {
        long done = 0;
        for (Piece piece : locate(offset, host.byteSize())) {
            action.accept(piece, host.asSlice(done, piece.bytes()));
            done += piece.bytes();
        }
    }
}
