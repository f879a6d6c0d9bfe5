package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.runtime.ElementType;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The GPUs that the checks run on: the emulator, or real ones with {@code -Dheadgate.gpu=real}. */
final class Gpus {
    static final boolean REAL = "real".equals(System.getProperty("headgate.gpu"));

    /** For compiled kernels. */
    static final Path WORK = Path.of(System.getProperty("headgate.work"));

    private Gpus() {}

    static Cuda open() {
        return open(false);
    }

    static Cuda open(boolean exportable) {
        return open(0, exportable);
    }

    static Cuda open(int ordinal, boolean exportable) {
        return REAL ? NvidiaCuda.open(ordinal, WORK) : new EmulatedCuda(exportable);
    }

    /** As many as the host has, or four emulated ones. */
    static List<Cuda> openAll() {
        List<Cuda> all = new ArrayList<>(List.of(open()));
        try {
            while (REAL || all.size() < 4) {
                all.add(open(all.size(), false));
            }
        } catch (CudaException e) {
            assertThat(e).hasMessageStartingWith("there is no GPU");
        }
        return all;
    }

    static int count() {
        List<Cuda> all = openAll();
        all.forEach(Cuda::close);
        return all.size();
    }

    static CudaDevice device(Cuda cuda, ElementType type, int maxGraphBatch) {
        return new CudaDevice(cuda, type, maxGraphBatch, _ -> {});
    }
}
