package dev.headgate.modelfiles;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;

/**
 * A read-only mapping of one tensor, confined to the thread that mapped it. Closing it unmaps it, so weights that were
 * repacked elsewhere do not count twice towards resident memory.
 */
public final class MappedTensor implements AutoCloseable {
    private final Arena arena;
    private final MemorySegment data;

    private MappedTensor(Arena arena, MemorySegment data) {
        this.arena = arena;
        this.data = data;
    }

    @SuppressWarnings("MustBeClosedChecker") // The result owns the arena.
    static MappedTensor map(TensorInfo tensor) {
        Arena arena = Arena.ofConfined();
        try (var channel = FileChannel.open(tensor.file())) {
            return new MappedTensor(
                    arena, channel.map(FileChannel.MapMode.READ_ONLY, tensor.fileOffset(), tensor.byteSize(), arena));
        } catch (IOException e) {
            arena.close();
            throw new ModelFileException(
                    "cannot map %s from %s (%s); check that nothing is changing the file"
                            .formatted(tensor.name(), tensor.file(), e),
                    e);
        }
    }

    /** A copy in which each head has its even rows first, and then its odd ones. */
    @SuppressWarnings("MustBeClosedChecker") // The result owns the arena.
    static MappedTensor deinterleave(TensorInfo tensor, int headRows) {
        long rows = tensor.shape().getFirst();
        long rowBytes = tensor.byteSize() / rows;
        Arena arena = Arena.ofConfined();
        try (MappedTensor stored = map(tensor)) {
            MemorySegment copy = arena.allocate(tensor.byteSize(), Long.BYTES);
            for (long row = 0; row < rows; row++) {
                long inHead = row % headRows;
                long target = row - inHead + inHead / 2 + inHead % 2 * (headRows / 2);
                MemorySegment.copy(stored.data, row * rowBytes, copy, target * rowBytes, rowBytes);
            }
            return new MappedTensor(arena, copy.asReadOnly());
        } catch (RuntimeException | Error e) {
            arena.close();
            throw e;
        }
    }

    /** The format promises no alignment, so read this through the {@code _UNALIGNED} layouts. */
    public MemorySegment data() {
        return data;
    }

    @Override
    public void close() {
        if (arena.scope().isAlive()) {
            arena.close();
        }
    }
}
