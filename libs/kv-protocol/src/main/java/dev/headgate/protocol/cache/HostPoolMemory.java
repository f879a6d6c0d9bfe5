package dev.headgate.protocol.cache;

import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.zip.CRC32C;

record HostPoolMemory(MemorySegment memory) implements RankMemory {
    @Override
    public long address() {
        return memory.address();
    }

    @Override
    public long bytes() {
        return memory.byteSize();
    }

    @Override
    public boolean onGpu() {
        return false;
    }

    @Override
    public void copy(long fromOffset, long toOffset, long bytes) {
        MemorySegment.copy(memory, fromOffset, memory, toOffset, bytes);
    }

    @Override
    public int[] checksums(long[] offsets, long[] lengths) {
        int[] checksums = new int[offsets.length];
        var crc = new CRC32C();
        for (int i = 0; i < offsets.length; i++) {
            crc.reset();
            crc.update(read(offsets[i], lengths[i]).asByteBuffer());
            checksums[i] = (int) crc.getValue();
        }
        return checksums;
    }

    @Override
    public MemorySegment read(long offset, long bytes) {
        return memory.asSlice(offset, bytes);
    }

    @Override
    public void save(long offset, MemorySegment host) {
        host.copyFrom(read(offset, host.byteSize()));
    }

    @Override
    public void restore(long offset, MemorySegment host) {
        read(offset, host.byteSize()).copyFrom(host);
    }

    @Override
    public CompletionStage<?> write(long offset, long bytes, Source source, Executor copier) {
        return source.fill(memory.asSlice(offset, bytes));
    }
}
