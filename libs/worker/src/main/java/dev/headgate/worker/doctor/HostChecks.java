package dev.headgate.worker.doctor;

import dev.headgate.engine.model.Model;
import dev.headgate.launch.Flags;
import dev.headgate.launch.HostMemory;
import dev.headgate.launch.Settings;
import dev.headgate.launch.Units;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.transport.UcxException;
import dev.headgate.protocol.transport.UcxTransport;
import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.CpuDevice;
import dev.headgate.runtime.cpu.product.KernelSet;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What a worker needs of any host. */
record HostChecks(Examination examination, Settings settings) {
    private static final long LEAST_BYTES = 1L << 30;

    void run(boolean withGpus) {
        examination.check(
                "Memory",
                "Free some, or raise the container's limit.",
                () -> enough(HostMemory.availableBytes(), "available"));
        examination.check(
                "Shared memory", "Give --shm-dir a larger folder in memory; in Docker, use --shm-size.", () -> {
                    Path folder = settings.get(Flags.SHM_DIR);
                    Files.delete(Files.createTempFile(folder, "doctor", ""));
                    long free = Files.getFileStore(folder).getUsableSpace();
                    // GPU workers keep only handles there.
                    return withGpus ? folder + " is writable" : enough(free, "free in " + folder);
                });
        examination.check(
                "CPU kernels",
                "Report this, and meanwhile set HEADGATE_JAVA_OPTS=-Dheadgate.cpu.kernels=java.",
                HostChecks::cpuKernels);
        examination.check(
                "Model hub", "Check --model-path, HF_TOKEN, HF_ENDPOINT and the proxy's variables.", this::model);
        if (withGpus) {
            examination.check(
                    "Locked memory",
                    "Only RDMA needs more: use ulimit -l unlimited, or LimitMEMLOCK=infinity.",
                    HostChecks::lockedMemory);
            examination.check("UCX", "Only --kv-transport ucx needs it.", () -> {
                try {
                    UcxTransport.load(true, true).close();
                    return "it can reach GPU memory";
                } catch (UcxException e) {
                    throw new Examination.Lack(String.valueOf(e.getMessage()));
                }
            });
        }
    }

    private static String enough(long bytes, String where) {
        String found = Units.formatBytes(bytes) + " " + where;
        if (bytes < LEAST_BYTES) {
            throw new IllegalStateException("there is only " + found);
        }
        return found;
    }

    private static String cpuKernels() {
        KernelSet kernels = KernelSet.ofThisHost(false);
        KernelSet rounding = KernelSet.ofThisHost(true);
        // Choosing a kernel compares it with its Java twin.
        Stream.concat(Stream.of(BlockFormat.values()), Stream.of(ElementType.BFLOAT16))
                .forEach(rounding::kernelFor);
        try (var device = new CpuDevice(2, Collectives.alone(), kernels)) {
            TinyModel.all(ElementType.FLOAT32).forEach(model -> model.requireAgreement(device, ElementType.FLOAT32));
        }
        List<String> warnings = Stream.of(kernels, rounding)
                .flatMap(set -> set.warnings().stream())
                .distinct()
                .toList();
        return rounding.name() + ", on " + Runtime.getRuntime().availableProcessors() + " cores"
                + warnings.stream().map(". "::concat).collect(Collectors.joining());
    }

    /** Into an empty cache, so that the hub is really asked. */
    private String model() throws IOException {
        Path cache = Files.createTempDirectory("headgate-doctor");
        Map<String, String> environment = new HashMap<>(System.getenv());
        environment.put("HF_HUB_CACHE", cache.toString());
        String path = settings.get(Flags.MODEL_PATH);
        try {
            ModelConfig config = ModelFolder.resolve(
                            path,
                            settings.get(Flags.REVISION),
                            ModelFolder.Contents.WITHOUT_WEIGHTS,
                            environment,
                            new PrintStream(OutputStream.nullOutputStream(), false, StandardCharsets.UTF_8),
                            _ -> {})
                    .config();
            Model.of(config, ElementType.BFLOAT16, ElementType.BFLOAT16);
            return path + " can be read, and is a " + config.modelType() + " that Headgate runs";
        } finally {
            try (Stream<Path> files = Files.walk(cache)) {
                for (Path file : files.toList().reversed()) {
                    Files.delete(file);
                }
            }
        }
    }

    private static String lockedMemory() throws IOException {
        String limit = Files.readAllLines(Path.of("/proc/self/limits")).stream()
                .filter(line -> line.startsWith("Max locked memory"))
                .map(line -> line.split(" {2,}", 3)[1])
                .findFirst()
                .orElseThrow();
        if (!limit.equals("unlimited")) {
            throw new Examination.Lack("the limit is " + Units.formatBytes(Long.parseLong(limit)));
        }
        return limit;
    }
}
