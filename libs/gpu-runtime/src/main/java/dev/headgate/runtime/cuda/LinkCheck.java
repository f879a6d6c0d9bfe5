package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.RankFailure;
import dev.headgate.runtime.RankGroup;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.util.List;

/** Shows that the GPUs of a worker can add up their values, before any weight is read. */
public final class LinkCheck {
    public static final String ADVICE =
            "PCIe ACS or an IOMMU can break traffic between GPUs, so turn them off, or set NCCL_P2P_DISABLE=1";

    /** Enough for NCCL to use more than its protocol for small messages. */
    private static final int VALUES = 1 << 18;

    /** Keeps every sum exact. */
    private static final int PERIOD = 1021;

    private LinkCheck() {}

    /**
     * @return how long the first rank waited
     * @throws RankFailure if a sum is wrong. One that hangs is for the caller to give up on.
     */
    public static Duration run(List<Cuda> gpus, List<Collectives> ends) {
        try (var group = new RankGroup(ends)) {
            return group.onAll(rank -> sum(gpus.get(rank), ends.get(rank))).getFirst();
        }
    }

    @SuppressWarnings("restricted")
    private static Duration sum(Cuda cuda, Collectives end) {
        long bytes = (long) VALUES * Float.BYTES;
        long stream = cuda.createStream();
        MemorySegment host = cuda.allocatePinned(bytes);
        long device = cuda.allocate(bytes);
        for (int i = 0; i < VALUES; i++) {
            host.setAtIndex(ValueLayout.JAVA_FLOAT, i, (end.rank().index() + 1f) * (i % PERIOD));
        }
        end.meet();
        long startNanos = System.nanoTime();
        cuda.upload(device, host, stream);
        end.queueTogether(
                () -> end.sum(MemorySegment.ofAddress(device).reinterpret(bytes), ElementType.FLOAT32, stream));
        cuda.download(host, device, stream);
        cuda.synchronize(stream);
        Duration taken = Duration.ofNanos(System.nanoTime() - startNanos);
        int total = end.rank().count() * (end.rank().count() + 1) / 2;
        for (int i = 0; i < VALUES; i++) {
            if (host.getAtIndex(ValueLayout.JAVA_FLOAT, i) != (float) (total * (i % PERIOD))) {
                throw new CudaException("a sum across the GPUs came out wrong; " + ADVICE);
            }
        }
        end.meet();
        cuda.free(device);
        cuda.freePinned(host);
        cuda.destroyStream(stream);
        return taken;
    }
}
