package dev.headgate.runtime.cuda;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentSkipListMap;

/** The emulated GPU's allocations. Each starts full of NaN, and is a heap block of its own that a sanitizer can guard. */
@SuppressWarnings("MustBeClosedChecker") // free() closes each arena
final class EmulatedMemory {
    private record Allocation(Arena arena, MemorySegment bytes, Path file) {}

    /** Every device of a process can reach these. */
    private static final NavigableMap<Long, MemorySegment> PINNED = new ConcurrentSkipListMap<>();

    /** From this size on, an allocation is a sparse file, which takes room only where it is written. */
    private static final long SPARSE_BYTES = 4L << 30;

    private final long capacity;
    private final boolean exportable;
    private final NavigableMap<Long, Allocation> allocations = new TreeMap<>();

    /** @param exportable maps each allocation from a file instead, so that another process can open it */
    EmulatedMemory(long capacity, boolean exportable) {
        this.capacity = capacity;
        this.exportable = exportable;
    }

    synchronized long freeBytes() {
        return capacity
                - allocations.values().stream()
                        .mapToLong(allocation -> allocation.bytes().byteSize())
                        .sum();
    }

    synchronized MemorySegment allocate(long bytes) {
        if (bytes < 1 || bytes > freeBytes()) {
            throw new CudaException("allocating " + bytes + " bytes failed: CUDA_ERROR_OUT_OF_MEMORY");
        }
        Arena arena = Arena.ofShared();
        if (!exportable && bytes < SPARSE_BYTES) {
            return keep(new Allocation(arena, arena.allocate(bytes, 16), null)).fill((byte) 0xff);
        }
        try {
            Path file = Files.createTempFile(Files.createDirectories(Gpus.WORK), "pool", "");
            file.toFile().deleteOnExit();
            try (FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
                return keep(new Allocation(arena, channel.map(FileChannel.MapMode.READ_WRITE, 0, bytes, arena), file));
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    MemorySegment allocatePinned(long bytes) {
        MemorySegment pinned = allocate(bytes);
        PINNED.put(pinned.address(), pinned);
        return pinned;
    }

    synchronized void free(long address) {
        PINNED.remove(address);
        Allocation allocation = allocations.remove(address);
        if (allocation == null) {
            throw new CudaException("freeing failed: CUDA_ERROR_INVALID_VALUE");
        }
        allocation.arena().close();
    }

    /** As the driver does, it refuses a range that is not inside one allocation. */
    synchronized MemorySegment range(long address, long bytes) {
        Map.Entry<Long, MemorySegment> pinned = PINNED.floorEntry(address);
        if (pinned != null
                && address + bytes <= pinned.getKey() + pinned.getValue().byteSize()) {
            return pinned.getValue().asSlice(address - pinned.getKey(), bytes);
        }
        Map.Entry<Long, Allocation> entry = allocations.floorEntry(address);
        if (entry == null
                || address + bytes > entry.getKey() + entry.getValue().bytes().byteSize()) {
            throw new CudaException(bytes + " bytes are not inside an allocation: CUDA_ERROR_INVALID_VALUE");
        }
        return entry.getValue().bytes().asSlice(address - entry.getKey(), bytes);
    }

    synchronized byte[] export(long address) {
        Path file = allocations.get(address).file();
        if (file == null) {
            throw new CudaException("exporting failed: CUDA_ERROR_NOT_SUPPORTED");
        }
        return Arrays.copyOf(file.getFileName().toString().getBytes(StandardCharsets.UTF_8), Cuda.IPC_HANDLE_BYTES);
    }

    synchronized long open(byte[] handle) {
        try (FileChannel channel =
                FileChannel.open(Gpus.WORK.resolve(new String(handle, StandardCharsets.UTF_8).trim()))) {
            Arena arena = Arena.ofShared();
            return keep(new Allocation(
                            arena, channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size(), arena), null))
                    .address();
        } catch (IOException e) {
            throw new CudaException("opening failed: CUDA_ERROR_INVALID_HANDLE", e);
        }
    }

    private MemorySegment keep(Allocation allocation) {
        allocations.put(allocation.bytes().address(), allocation);
        return allocation.bytes();
    }
}
