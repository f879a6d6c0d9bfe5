package dev.headgate.runtime.cuda;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;

/** Takes the CRC-32C of ranges of GPU memory, with a block for each stretch of a range. */
final class Checksums {
    private static final int THREADS = 256;
    private static final long STRETCH_BYTES = 128 << 10;

    /** As the kernel reads it: offset, bytes, and the range's bytes before and after. */
    private static final int STRETCH_LONGS = 4;

    private static final int PER_LAUNCH = CopyStreams.LIST_BYTES / (STRETCH_LONGS * Long.BYTES + Integer.BYTES);
    private static final long SHARES_AT = (long) PER_LAUNCH * STRETCH_LONGS * Long.BYTES;

    private record Stretch(int range, long before) {}

    private final CopyStreams copyStreams;
    private final Context.Kernel kernel;

    Checksums(Context context, CopyStreams copyStreams) {
        this.copyStreams = copyStreams;
        this.kernel = context.kernel(KernelSource.blocks(), "checksum_ranges");
    }

    /** @param meanwhile runs once, before the first wait */
    int[] of(long address, long[] offsets, long[] lengths, Runnable meanwhile) {
        List<Stretch> stretches = new ArrayList<>();
        for (int range = 0; range < offsets.length; range++) {
            for (long before = 0; before < lengths[range]; before += STRETCH_BYTES) {
                stretches.add(new Stretch(range, before));
            }
        }
        if (stretches.isEmpty()) {
            meanwhile.run();
        }
        int[] checksums = new int[offsets.length];
        for (int done = 0; done < stretches.size(); done += PER_LAUNCH) {
            List<Stretch> batch = stretches.subList(done, Math.min(stretches.size(), done + PER_LAUNCH));
            Runnable beforeWait = done == 0 ? meanwhile : () -> {};
            copyStreams.run(
                    copyStream -> {
                        list(batch, offsets, lengths, copyStream.list());
                        long list = copyStream.list().address();
                        kernel.launch(
                                new Cuda.Grid(batch.size(), 1, 1, THREADS),
                                copyStream.stream(),
                                address,
                                list,
                                list + SHARES_AT);
                        beforeWait.run();
                    },
                    copyStream -> {
                        MemorySegment shares = copyStream.list().asSlice(SHARES_AT);
                        for (int i = 0; i < batch.size(); i++) {
                            checksums[batch.get(i).range()] ^= shares.getAtIndex(ValueLayout.JAVA_INT, i);
                        }
                    });
        }
        return checksums;
    }

    private static void list(List<Stretch> batch, long[] offsets, long[] lengths, MemorySegment list) {
        long next = 0;
        for (Stretch stretch : batch) {
            long left = lengths[stretch.range()] - stretch.before();
            long bytes = Math.min(STRETCH_BYTES, left);
            for (long field :
                    new long[] {offsets[stretch.range()] + stretch.before(), bytes, stretch.before(), left - bytes}) {
                list.setAtIndex(ValueLayout.JAVA_LONG, next++, field);
            }
        }
    }
}
