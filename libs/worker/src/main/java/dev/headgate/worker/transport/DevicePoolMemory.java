package dev.headgate.worker.transport;

import dev.headgate.protocol.cache.RankMemory;
import dev.headgate.protocol.cache.Staging;
import dev.headgate.runtime.cuda.CudaMemory;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;

/** A pool on a GPU. What the host transports carry is staged through the device's pinned buffers. */
public final class DevicePoolMemory implements RankMemory {
    private final CudaMemory device;
    private final Staging staging = new Staging();

    public DevicePoolMemory(CudaMemory device) {
        this.device = device;
    }

    CudaMemory device() {
        return device;
    }

    @Override
    public long address() {
        return device.address();
    }

    @Override
    public long bytes() {
        return device.bytes();
    }

    @Override
    public boolean onGpu() {
        return true;
    }

    @Override
    public void bindThread() {
        device.bindThread();
    }

    @Override
    public void copyFrom(RankMemory other, long offset, long bytes) {
        device.copyFrom(((DevicePoolMemory) other).device, offset, bytes);
    }

    @Override
    public void copy(long fromOffset, long toOffset, long bytes) {
        device.copy(fromOffset, toOffset, bytes);
    }

    @Override
    public int[] checksums(long[] offsets, long[] lengths) {
        return device.checksums(offsets, lengths);
    }

    @Override
    public int[] checksums(long[] offsets, long[] lengths, Runnable meanwhile) {
        return device.checksums(offsets, lengths, meanwhile);
    }

    @Override
    public MemorySegment read(long offset, long bytes) {
        MemorySegment host = Staging.buffer(bytes);
        save(offset, host);
        return host;
    }

    @Override
    public void save(long offset, MemorySegment host) {
        device.read(offset, host);
    }

    @Override
    public void restore(long offset, MemorySegment host) {
        device.write(offset, host);
    }

    @Override
    public CompletionStage<?> write(long offset, long bytes, Source source, Executor copier) {
        return staging.write(bytes, source, host -> restore(offset, host), copier);
    }
}
