package dev.headgate.runtime.cuda;

import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.Objects;

/** Row-major weights on a GPU, converted from each source's format as they are written. */
record CudaMatrix(CopyStreams copyStreams, long address, int inputs, List<Device.Band> sources, WeightFormat stored)
        implements Device.Matrix {
    private static final int EXPANDED_ROWS = 256;

    @Override
    public int outputs() {
        int outputs = 0;
        for (Device.Band band : sources) {
            outputs += band.outputs();
        }
        return outputs;
    }

    @Override
    public void write(int firstOutput, MemorySegment rows) {
        int band = 0;
        int within = firstOutput;
        for (; band < sources.size() - 1 && within >= sources.get(band).outputs(); band++) {
            within -= sources.get(band).outputs();
        }
        WeightFormat source = sources.get(band).format();
        long count = Math.ceilDiv(rows.byteSize(), source.rowBytes(inputs));
        Objects.checkFromIndexSize(within, count, sources.get(band).outputs());
        if (source == BlockFormat.MXFP4 && stored == Packing.FLOAT4) {
            reorder(firstOutput, rows, count);
        } else if (source instanceof BlockFormat blocks) {
            expand(firstOutput, blocks, rows, count);
        } else {
            upload(firstOutput, rows, source.unit());
        }
    }

    /** A block is its scale, then a byte for each pair of inputs that lie 16 apart. */
    private void reorder(int firstOutput, MemorySegment rows, long count) {
        int groups = Packing.groups(inputs);
        int half = Packing.GROUP / 2;
        byte[] packed = new byte[(int) stored.rowBytes(inputs)];
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment all = arena.allocate(count * packed.length, Integer.BYTES);
            for (long row = 0; row < count; row++) {
                for (int group = 0; group < groups; group++) {
                    long block = (row * groups + group) * BlockFormat.MXFP4.blockBytes();
                    packed[groups * half + group] = rows.get(ValueLayout.JAVA_BYTE, block);
                    for (int i = 0; i < half; i += 2) {
                        int even = rows.get(ValueLayout.JAVA_BYTE, block + 1 + i);
                        int odd = rows.get(ValueLayout.JAVA_BYTE, block + 2 + i);
                        packed[group * half + i / 2] = (byte) ((even & 0x0f) | odd << 4);
                        packed[group * half + (half + i) / 2] = (byte) ((even >> 4 & 0x0f) | (odd & 0xf0));
                    }
                }
                MemorySegment.copy(packed, 0, all, ValueLayout.JAVA_BYTE, row * packed.length, packed.length);
            }
            upload(firstOutput, all, stored.unit());
        }
    }

    private void expand(int firstOutput, BlockFormat format, MemorySegment rows, long count) {
        long rowBytes = format.rowBytes(inputs);
        long floatBytes = ElementType.FLOAT32.rowBytes(inputs);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment floats = arena.allocate(EXPANDED_ROWS * floatBytes);
            for (long row = 0; row < count; row += EXPANDED_ROWS) {
                long batch = Math.min(EXPANDED_ROWS, count - row);
                format.expand(rows.asSlice(row * rowBytes, batch * rowBytes), floats);
                upload(firstOutput + row, floats.asSlice(0, batch * floatBytes), ElementType.FLOAT32);
            }
        }
    }

    private void upload(long firstOutput, MemorySegment rows, ElementType type) {
        copyStreams.upload(address + firstOutput * stored.rowBytes(inputs), stored.unit(), rows, type);
    }
}
