package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.BiConsumer;

/** A pool in GPU memory. Offsets and sizes are multiples of 16 bytes. */
public final class CudaMemory implements Device.Memory {
    public static final int EXPORTED_BYTES = Cuda.IPC_HANDLE_BYTES + Long.BYTES;

    private static final int ALIGNMENT = 16;
    private static final int BLOCKS_PER_LAUNCH = CopyStreams.LIST_BYTES / Long.BYTES;
    private static final int BYTES_PER_THREAD = 512;
    private static final int MOVING_THREADS = 256;

    final long address;
    private final long bytes;
    private final Context context;
    private final Cuda cuda;
    private final CopyStreams copyStreams;
    private final Context.Kernel gather;
    private final Context.Kernel scatter;
    private final Checksums checksums;

    CudaMemory(Context context, CopyStreams copyStreams, long bytes) {
        this.address = context.allocate(bytes);
        this.bytes = bytes;
        this.context = context;
        this.cuda = context.cuda;
        this.copyStreams = copyStreams;
        this.gather = context.kernel(KernelSource.blocks(), "gather_blocks");
        this.scatter = context.kernel(KernelSource.blocks(), "scatter_blocks");
        this.checksums = new Checksums(context, copyStreams);
    }

    @Override
    public long bytes() {
        return bytes;
    }

    public void copy(long fromOffset, long toOffset, long length) {
        copyStreams.run(copyStream -> cuda.copy(
                address + checked(toOffset, length),
                address + checked(fromOffset, length),
                length,
                copyStream.stream()));
    }

    /** From the same place in the pool of another GPU of this process. */
    public void copyFrom(CudaMemory other, long offset, long length) {
        copyStreams.run(copyStream -> cuda.copyFrom(
                other.cuda,
                address + checked(offset, length),
                other.address + other.checked(offset, length),
                length,
                copyStream.stream()));
    }

    /** For libraries that use the driver themselves, on a thread that has called {@link #bindThread}. */
    public long address() {
        return address;
    }

    public void bindThread() {
        cuda.bindThread();
    }

    /** The CRC-32C of each range. */
    public int[] checksums(long[] offsets, long[] lengths) {
        return checksums(offsets, lengths, () -> {});
    }

    /** @param meanwhile runs while the GPU works */
    public int[] checksums(long[] offsets, long[] lengths, Runnable meanwhile) {
        for (int i = 0; i < offsets.length; i++) {
            checked(offsets[i], lengths[i]);
        }
        return checksums.of(address, offsets, lengths, meanwhile);
    }

    /** Fills {@code host}. If that is pinned, the copy engine reaches it without a kernel or a buffer. */
    public void read(long offset, MemorySegment host) {
        if (context.isPinned(host)) {
            copyStreams.run(
                    copyStream -> cuda.download(host, address + checked(offset, host.byteSize()), copyStream.stream()));
        } else {
            read(new long[] {offset}, host);
        }
    }

    public void write(long offset, MemorySegment host) {
        if (context.isPinned(host)) {
            copyStreams.run(
                    copyStream -> cuda.upload(address + checked(offset, host.byteSize()), host, copyStream.stream()));
        } else {
            write(new long[] {offset}, host);
        }
    }

    /** Copies blocks of equal size into {@code host}, one after another. */
    public void read(long[] offsets, MemorySegment host) {
        inBatches(
                offsets,
                host,
                (batch, part) -> copyStreams.run(
                        copyStream -> move(gather, copyStream, batch, part.byteSize()),
                        copyStream -> part.copyFrom(copyStream.staging().asSlice(0, part.byteSize()))));
    }

    /** The reverse of {@link #read}. */
    public void write(long[] offsets, MemorySegment host) {
        inBatches(
                offsets,
                host,
                (batch, part) -> copyStreams.run(copyStream -> {
                    copyStream.staging().copyFrom(part);
                    move(scatter, copyStream, batch, part.byteSize());
                }));
    }

    /** As many blocks at a time as a pinned buffer holds, or as much of one. */
    private static void inBatches(long[] offsets, MemorySegment host, BiConsumer<long[], MemorySegment> mover) {
        long blockBytes = host.byteSize() / offsets.length;
        int blocks = Math.clamp(CopyStreams.STAGING_BYTES / blockBytes, 1, BLOCKS_PER_LAUNCH);
        for (int first = 0; first < offsets.length; first += blocks) {
            for (long done = 0; done < blockBytes; done += CopyStreams.STAGING_BYTES) {
                long shift = done;
                long[] batch = Arrays.stream(offsets, first, Math.min(offsets.length, first + blocks))
                        .map(offset -> offset + shift)
                        .toArray();
                mover.accept(
                        batch,
                        host.asSlice(
                                first * blockBytes + done,
                                batch.length * Math.min(CopyStreams.STAGING_BYTES, blockBytes - done)));
            }
        }
    }

    private void move(Context.Kernel kernel, CopyStreams.CopyStream copyStream, long[] offsets, long totalBytes) {
        long blockBytes = totalBytes / offsets.length;
        for (int i = 0; i < offsets.length; i++) {
            copyStream.list().setAtIndex(ValueLayout.JAVA_LONG, i, checked(offsets[i], blockBytes));
        }
        int parts = (int) Math.ceilDiv(blockBytes, MOVING_THREADS * BYTES_PER_THREAD);
        kernel.launch(
                new Cuda.Grid(offsets.length, parts, 1, MOVING_THREADS),
                copyStream.stream(),
                address,
                copyStream.list().address(),
                blockBytes,
                copyStream.staging().address());
    }

    /** What another process on this host passes to {@link #openPeer}: the driver's handle, then the size. */
    public byte[] export() {
        return ByteBuffer.allocate(EXPORTED_BYTES)
                .put(cuda.exportMemory(address))
                .putLong(bytes)
                .array();
    }

    /** @throws CudaException if this GPU cannot reach that memory, which leaves the device as it was */
    public Peer openPeer(byte[] exported) {
        if (exported.length != EXPORTED_BYTES) {
            throw new CudaException("a memory handle cannot have " + exported.length + " bytes");
        }
        return new Peer(
                context.collectives.betweenExchanges(
                        () -> cuda.openMemory(Arrays.copyOf(exported, Cuda.IPC_HANDLE_BYTES))),
                ByteBuffer.wrap(exported).getLong(Cuda.IPC_HANDLE_BYTES));
    }

    private long checked(long offset, long length) {
        if (offset % ALIGNMENT != 0 || length % ALIGNMENT != 0) {
            throw new IllegalArgumentException(length + " bytes at " + offset + " are not aligned to " + ALIGNMENT);
        }
        return Objects.checkFromIndexSize(offset, length, bytes);
    }

    /** Another process's pool. Close it once its owner is gone, or the driver cannot reuse the memory. */
    public final class Peer implements AutoCloseable {
        private final long peerAddress;
        private final long peerBytes;

        private Peer(long peerAddress, long peerBytes) {
            this.peerAddress = peerAddress;
            this.peerBytes = peerBytes;
        }

        /** Copies from the peer's pool into this one, beside any running step. The peer takes no part. */
        public void read(long fromOffset, long toOffset, long length) {
            long from = peerAddress + Objects.checkFromIndexSize(fromOffset, length, peerBytes);
            copyStreams.run(
                    copyStream -> cuda.copy(address + checked(toOffset, length), from, length, copyStream.stream()));
        }

        @Override
        public void close() {
            context.collectives.betweenExchanges(() -> {
                cuda.closeMemory(peerAddress);
                return peerAddress;
            });
        }
    }
}
