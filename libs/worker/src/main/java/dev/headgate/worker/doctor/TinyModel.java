package dev.headgate.worker.doctor;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.cpu.CpuDevice;
import dev.headgate.runtime.cpu.product.KernelSet;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** A model of random weights, small enough to compute in a moment. Together they use every kernel of a step. */
record TinyModel(String name, Model model) {
    private static final List<String> NAMES =
            List.of("llama-fp8", "qwen3.5-moe", "gemma4-edge", "gpt-oss", "deepseek-v4");

    /** Two chunks of a prompt that pass a page and a window, and then two decode steps. */
    private static final int[] STEPS = {100, 36, 1, 1};

    private static final int[] TOKENS =
            new SplittableRandom(1).ints(IntStream.of(STEPS).sum() + 1, 0, 512).toArray();

    static List<TinyModel> all(ElementType cacheType) {
        return NAMES.stream()
                .map(name -> new TinyModel(name, Model.of(config(name), cacheType, cacheType)))
                .toList();
    }

    private static ModelConfig config(String name) {
        try (InputStream json = requireNonNull(TinyModel.class.getResourceAsStream(name + ".json"))) {
            Path folder = Files.createTempDirectory("headgate-doctor");
            Path file = folder.resolve("config.json");
            try {
                Files.copy(json, file);
                return ModelFolder.local(folder).config();
            } finally {
                Files.deleteIfExists(file);
                Files.delete(folder);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Of each token after those before it. */
    double[] logprobs(Device device) {
        int pages = model.layout().pagesFor(TOKENS.length);
        var pool = new PoolShape(model.layout(), pages, model.layout().tail() == null ? 0 : 1);
        Program program = model.compile(device, Weights.dummy(), pool, device.allocate(pool.bytes()), STEPS[0]);
        DoubleStream.Builder logprobs = DoubleStream.builder();
        int from = 0;
        for (int count : STEPS) {
            var span = new Span(TOKENS, from, count, IntStream.range(0, pages).toArray(), pool.tails() - 1, null, 0);
            program.launch(List.of(span))
                    .await()
                    .forEach(sample -> logprobs.add(sample.valid() ? sample.logprob() : Double.NaN));
            from += count;
        }
        return logprobs.build().toArray();
    }

    /**
     * @return the median error
     * @throws IllegalStateException if the device differs from the Java kernels by more than rounding to that type explains
     */
    double requireAgreement(Device device, ElementType type) {
        double[] expected;
        try (var oracle = new CpuDevice(1, Collectives.alone(), KernelSet.ofJava())) {
            expected = logprobs(oracle);
        }
        double[] actual = logprobs(device);
        double[] errors = IntStream.range(0, expected.length)
                .mapToDouble(i -> Math.abs(actual[i] - expected[i]))
                .toArray();
        double decoding = Math.min(errors[errors.length - 1], errors[errors.length - 2]);
        Arrays.sort(errors);
        double median = errors[errors.length / 2];
        double high = Math.max(decoding, errors[errors.length * 9 / 10]);
        // The fixtures' tolerances. Rounding can swap an expert for a few tokens, so the largest errors have no limit.
        boolean exact = type == ElementType.FLOAT32;
        if (Double.isNaN(errors[errors.length - 1]) || high > (exact ? 1e-3 : 0.6) || median > 0.12) {
            throw new IllegalStateException(String.format(
                    Locale.ROOT,
                    "the logprobs differ from the Java kernels' by %.4f at the median, and by up to %.4f",
                    median,
                    errors[errors.length - 1]));
        }
        return median;
    }
}
