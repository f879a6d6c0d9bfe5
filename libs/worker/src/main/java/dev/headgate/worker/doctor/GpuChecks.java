package dev.headgate.worker.doctor;

import dev.headgate.launch.Units;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cuda.Cuda;
import dev.headgate.runtime.cuda.CudaDevice;
import dev.headgate.runtime.cuda.CudaException;
import dev.headgate.runtime.cuda.LinkCheck;
import dev.headgate.runtime.cuda.ProductCheck;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** @param driver opens a GPU by its number. Each check opens its own, since one that fails may leave a GPU unusable. */
record GpuChecks(Examination examination, IntFunction<Cuda> driver) {
    /**
     * @param required whether a host without one fails
     * @return how many there are
     */
    int count(boolean required) {
        var count = new AtomicInteger();
        boolean found = examination.check(
                "NVIDIA driver",
                required
                        ? "Install a driver for CUDA 13.0, and put CUDA's libraries on LD_LIBRARY_PATH."
                        : "Workers will run on the CPU.",
                () -> {
                    try (Cuda first = driver.apply(0)) {
                        count.set(first.gpuCount());
                        return first.card().versions() + "; " + count + " GPUs";
                    } catch (CudaException.Absent e) {
                        throw required ? e : new Examination.Lack(String.valueOf(e.getMessage()));
                    }
                });
        return found ? count.get() : 0;
    }

    void run(int count) {
        List<Integer> sound = IntStream.range(0, count)
                .boxed()
                .filter(ordinal -> examination.check(
                        "GPU " + ordinal,
                        "Look for Xid errors in the kernel's log, and for other users in nvidia-smi.",
                        () -> describe(ordinal)))
                .toList();
        if (sound.size() > 1) {
            examination.check(
                    "Peer access",
                    "Keep each worker, and each pair that uses cuda-ipc, on GPUs that reach each other; nvidia-smi topo -m shows them.",
                    () -> peerAccess(sound));
            examination.check(
                    "All-reduce",
                    "Put libnccl.so.2 on LD_LIBRARY_PATH. " + LinkCheck.ADVICE + ".",
                    () -> allReduce(sound));
        }
        sound.stream().limit(1).forEach(ordinal -> {
            checkKernels(ordinal, ElementType.FLOAT32);
            checkKernels(ordinal, ElementType.BFLOAT16);
        });
    }

    private String describe(int ordinal) {
        try (Cuda gpu = driver.apply(ordinal)) {
            ProductCheck.run(gpu);
            Cuda.Card card = gpu.card();
            return "%s, sm_%d, %s of %s free; copies and cuBLAS are right"
                    .formatted(
                            card.name(),
                            card.architecture(),
                            Units.formatBytes(gpu.freeBytes()),
                            Units.formatBytes(card.totalBytes()));
        }
    }

    private String peerAccess(List<Integer> ordinals) {
        List<String> apart = new ArrayList<>();
        for (int ordinal : ordinals) {
            try (Cuda gpu = driver.apply(ordinal)) {
                ordinals.stream()
                        .filter(other -> other > ordinal && !gpu.reaches(other))
                        .forEach(other -> apart.add(ordinal + "-" + other));
            }
        }
        if (!apart.isEmpty()) {
            throw new Examination.Lack("there is none between " + String.join(", ", apart));
        }
        return "between all of them";
    }

    private String allReduce(List<Integer> ordinals) {
        List<Cuda> gpus = ordinals.stream().map(driver::apply).toList();
        List<Collectives> ends = gpus.getFirst().connect(gpus);
        // The first also sets the links up.
        LinkCheck.run(gpus, ends);
        Duration taken = LinkCheck.run(gpus, ends);
        ends.forEach(Collectives::close);
        gpus.forEach(Cuda::close);
        return "1 MiB over " + gpus.size() + " GPUs is right, and takes " + taken.toNanos() / 1000
                + " microseconds with its copies";
    }

    private void checkKernels(int ordinal, ElementType type) {
        String typeName = type.name().toLowerCase(Locale.ROOT);
        for (TinyModel model : TinyModel.all(type)) {
            examination.check(model.name() + " in " + typeName, "Report this with the whole of this output.", () -> {
                try (var device = new CudaDevice(driver.apply(ordinal), type, 1, _ -> {})) {
                    return String.format(
                            Locale.ROOT,
                            "GPU %d is within %.4f of the CPU at the median",
                            ordinal,
                            model.requireAgreement(device, type));
                }
            });
        }
    }
}
