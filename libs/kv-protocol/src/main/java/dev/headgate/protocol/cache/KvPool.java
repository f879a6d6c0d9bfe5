package dev.headgate.protocol.cache;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;

/** Finds the blocks of a pool. Whoever holds a slot's lease may touch its bytes. */
public final class KvPool {
    private final PoolShape shape;
    private final PoolMemory memory;
    private final long[] pageSlices;
    private final long[] stateSlices;
    private final long pageBytes;
    private final long stateBytes;
    private final Queue<MemorySegment> sendBuffers = new ConcurrentLinkedQueue<>();

    public KvPool(PoolShape shape, PoolMemory memory) {
        this.shape = shape;
        this.memory = memory;
        this.pageSlices = shape.layout().sliceBytes(Block.Kind.PAGE);
        this.stateSlices = shape.layout().sliceBytes(Block.Kind.TAIL);
        this.pageBytes = shape.layout().blockBytes(Block.Kind.PAGE);
        this.stateBytes = shape.layout().blockBytes(Block.Kind.TAIL);
    }

    public KvPool(PoolShape shape, MemorySegment host) {
        this(shape, new HostPoolMemory(host.asSlice(0, shape.bytes())));
    }

    /** @param ranks each of the size that {@link PoolShape#ofRank} gives */
    public static KvPool ofRanks(PoolShape shape, List<? extends RankMemory> ranks) {
        return new KvPool(shape, ranks.size() == 1 ? ranks.getFirst() : new ShardedPoolMemory(shape, ranks));
    }

    public PoolShape shape() {
        return shape;
    }

    public PoolMemory memory() {
        return memory;
    }

    public long offset(Block.Kind kind, int slot) {
        return switch (kind) {
            case PAGE -> Objects.checkIndex(slot, shape.pages()) * pageBytes;
            case TAIL -> shape.pages() * pageBytes + Objects.checkIndex(slot, shape.tails()) * stateBytes;
        };
    }

    public long blockBytes(Block.Kind kind) {
        return kind == Block.Kind.PAGE ? pageBytes : stateBytes;
    }

    /** The block itself if the pool is in host memory, and otherwise a copy. */
    public MemorySegment block(Block.Kind kind, int slot) {
        return memory.read(offset(kind, slot), blockBytes(kind));
    }

    /** Cuts host memory that the device can write directly into buffers for {@link #outgoing}. */
    public void sendThrough(MemorySegment pinned) {
        for (long at = 0; at + pageBytes <= pinned.byteSize(); at += pageBytes) {
            sendBuffers.add(pinned.asSlice(at, pageBytes));
        }
    }

    /** Like {@link #block}, but a page takes one of the send buffers if one is free. */
    public Outgoing outgoing(Block.Kind kind, int slot) {
        MemorySegment buffer = kind == Block.Kind.PAGE ? sendBuffers.poll() : null;
        if (buffer == null) {
            return Outgoing.of(block(kind, slot));
        }
        try {
            memory.save(offset(kind, slot), buffer);
        } catch (RuntimeException e) {
            sendBuffers.add(buffer);
            throw e;
        }
        return new Outgoing(buffer, () -> sendBuffers.add(buffer));
    }

    public void copy(Block.Kind kind, int fromSlot, int toSlot) {
        memory.copy(offset(kind, fromSlot), offset(kind, toSlot), blockBytes(kind));
    }

    public int[] checksums(Block.Kind kind, int slot) {
        return checksums(kind, new int[] {slot})[0];
    }

    /**
     * Each slot's seal: one checksum of the whole block. It is taken when a block becomes final, and goes with it
     * through every tier.
     */
    public int[] seals(Block.Kind kind, int... slots) {
        return Arrays.stream(checksums(kind, slots)).mapToInt(KvPool::sealOf).toArray();
    }

    public static int sealOf(int[] sliceChecksums) {
        return Arrays.hashCode(sliceChecksums);
    }

    /** Copies a block out into {@code pieces}, whose sizes add up to its own. */
    public void save(Block.Kind kind, int slot, List<MemorySegment> pieces) {
        long offset = offset(kind, slot);
        for (MemorySegment piece : pieces) {
            memory.save(offset, piece);
            offset += piece.byteSize();
        }
    }

    /** The reverse of {@link #save}. */
    public void restore(Block.Kind kind, int slot, List<MemorySegment> pieces) {
        long offset = offset(kind, slot);
        for (MemorySegment piece : pieces) {
            memory.restore(offset, piece);
            offset += piece.byteSize();
        }
    }

    /** For each slot, the checksum of each of its slices. A device takes them all in one launch. */
    public int[][] checksums(Block.Kind kind, int[] slots) {
        long[] slices = kind == Block.Kind.PAGE ? pageSlices : stateSlices;
        long[] offsets = new long[slots.length * slices.length];
        long[] lengths = new long[offsets.length];
        for (int i = 0; i < offsets.length; i++) {
            int slice = i % slices.length;
            offsets[i] = slice == 0 ? offset(kind, slots[i / slices.length]) : offsets[i - 1] + lengths[i - 1];
            lengths[i] = slices[slice];
        }
        int[] all = memory.checksums(offsets, lengths);
        return IntStream.range(0, slots.length)
                .mapToObj(slot -> Arrays.copyOfRange(all, slot * slices.length, (slot + 1) * slices.length))
                .toArray(int[][]::new);
    }
}
