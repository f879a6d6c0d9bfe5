package dev.headgate.runtime.cuda;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.headgate.launch.Role;
import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.Span;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Times Llama-3.1-8B's shape beside the card's own ceilings. On the emulator it rehearses that with a tiny shape. */
public final class Timings {
    private record Shape(
            int layers,
            int hidden,
            int intermediate,
            int heads,
            int kvHeads,
            int vocabulary,
            int prompt,
            int batch,
            int product) {
        long layerWeights() {
            return (long) layers * hidden * (2L * hidden + 2L * kvHeads * hidden / heads + 3L * intermediate);
        }
    }

    private static final Shape SHAPE = Gpus.REAL
            ? new Shape(32, 4096, 14_336, 32, 8, 128_256, 4096, 32, 8192)
            : new Shape(2, 128, 256, 4, 2, 512, 64, 2, 128);
    private static final int REPEATS = Gpus.REAL ? 20 : 2;

    private final Cuda cuda = Gpus.open();

    private Timings() {}

    public static void main(String[] unused) throws Exception {
        new Timings().run();
        System.exit(0);
    }

    private void run() throws Exception {
        System.out.println(
                Gpus.REAL ? cuda.card() : "A rehearsal on the emulator: these figures say nothing about any GPU.");
        var kv = new KvShape(1, SHAPE.kvHeads(), SHAPE.hidden() / SHAPE.heads(), ElementType.BFLOAT16);
        int pagesEach = SHAPE.prompt() / KvShape.PAGE_TOKENS;
        var rig = new AttentionRig(
                cuda,
                ElementType.BFLOAT16,
                kv,
                SHAPE.heads() / SHAPE.kvHeads(),
                SHAPE.batch() * pagesEach,
                SHAPE.prompt());
        fill(rig, rig.pool);
        fill(rig, rig.qkv);

        long half = rig.pool.bytes() / 2;
        long scratch = rig.context.allocate(half);
        double bandwidth = 2 * half / seconds(rig, () -> cuda.copy(scratch, rig.pool.address, half, rig.stream));
        report("Copy bandwidth, read plus written", bandwidth / 1e9, "GB/s", 1);
        double peak = blasPeak(rig);
        report("cuBLAS peak", peak / 1e12, "TFLOP/s", 1);

        List<Span> decoding = IntStream.range(0, SHAPE.batch())
                .mapToObj(i -> new Span(
                        new int[SHAPE.prompt()],
                        SHAPE.prompt() - 1,
                        1,
                        IntStream.range(0, pagesEach)
                                .map(page -> page * SHAPE.batch() + i)
                                .toArray(),
                        -1,
                        null))
                .toList();
        BatchMetadata decode = rig.writer.write(decoding, 0);
        double read = rig.pool.bytes() / seconds(rig, () -> rig.attend(decode, 0));
        report(
                "Decode attention, " + SHAPE.batch() + " x " + SHAPE.prompt() + " keys",
                read / 1e9,
                "GB/s",
                read / bandwidth);

        List<Span> mixed = IntStream.range(0, SHAPE.batch())
                .mapToObj(i -> new Span(
                        new int[SHAPE.prompt()],
                        SHAPE.prompt() / (i == 0 ? 1 : 16) - 1,
                        1,
                        decoding.get(i).pages(),
                        -1,
                        null))
                .toList();
        BatchMetadata ragged = rig.writer.write(mixed, 0);
        double mixedRead = mixed.stream().mapToDouble(Span::end).sum()
                / KvShape.PAGE_TOKENS
                * kv.pageBytes()
                / seconds(rig, () -> rig.attend(ragged, 0));
        report("Decode attention, mixed lengths", mixedRead / 1e9, "GB/s", mixedRead / bandwidth);

        BatchMetadata prefill = rig.writer.write(
                List.of(new Span(
                        new int[SHAPE.prompt()],
                        0,
                        SHAPE.prompt(),
                        decoding.getFirst().pages(),
                        -1,
                        null)),
                0);
        double attentionFlops = 4.0 * SHAPE.hidden() * Cost.pairs(0, SHAPE.prompt());
        double attention = attentionFlops / seconds(rig, () -> rig.attend(prefill, 0));
        report("Prefill attention, " + SHAPE.prompt() + " tokens", attention / 1e12, "TFLOP/s", attention / peak);
        timeModel(bandwidth, peak, attentionFlops);
        Path flash = Gpus.REAL
                ? Shapes.flashLayersOf("deepseek-v4-flash", 2, 64, Gpus.WORK.resolve("flash"))
                : Shapes.flashLayersOf("deepseek-v4", 2, 8, Gpus.WORK.resolve("flash"));
        timeRanks(flash, 1);
        int ranks = Math.min(Integer.highestOneBit(Gpus.count()), Gpus.REAL ? 8 : 2);
        if (ranks > 1) {
            timeRanks(flash, ranks);
        }
    }

    /** Two layers and a quarter of the experts, since random weights for all would take minutes to make. */
    private static void timeRanks(Path folder, int ranks) throws Exception {
        List<String> flags = List.of(
                "--model-path=" + folder,
                "--load-format=dummy",
                "--max-total-tokens=16384",
                "--max-running-requests=4",
                "--cuda-graph-max-bs=1",
                "--tp-size=" + ranks);
        try (var node = new Node(Role.DECODE, ordinal -> Gpus.open(ordinal, false), flags)) {
            double prefill = IntStream.range(0, 2)
                    .mapToDouble(seed -> seconds(
                            node,
                            new Random(seed)
                                    .ints(SHAPE.prompt(), 0, SHAPE.vocabulary())
                                    .toArray(),
                            1))
                    .min()
                    .orElseThrow();
            double decode = seconds(node, new int[] {1}, 10 * REPEATS) / (10 * REPEATS);
            System.out.printf(
                    Locale.ROOT,
                    "Two layers of V4-Flash, --tp-size %d: %.1f ms for %d prompt tokens, %.2f ms for a decode step%n",
                    ranks,
                    1e3 * prefill,
                    SHAPE.prompt(),
                    1e3 * decode);
        }
    }

    private double blasPeak(AttentionRig rig) {
        int size = SHAPE.product();
        var inputs = new CudaMemory(rig.context, rig.copyStreams, 2L * size * size);
        fill(rig, inputs);
        long out = rig.context.allocate(inputs.bytes());
        long blas = cuda.createBlas(rig.stream, rig.context.allocate(32 << 20), 32 << 20);
        var product = new Cuda.Gemm(
                size, size, size, inputs.address, inputs.address, ElementType.BFLOAT16, out, ElementType.BFLOAT16);
        return 2 * Math.pow(size, 3) / seconds(rig, () -> cuda.multiply(blas, product));
    }

    private void timeModel(double bandwidth, double peak, double attentionFlops) throws Exception {
        Path folder = Files.createDirectories(Gpus.WORK.resolve("shape"));
        new ObjectMapper()
                .writeValue(
                        folder.resolve("config.json").toFile(),
                        Map.of(
                                "model_type",
                                "llama",
                                "num_hidden_layers",
                                SHAPE.layers(),
                                "hidden_size",
                                SHAPE.hidden(),
                                "intermediate_size",
                                SHAPE.intermediate(),
                                "num_attention_heads",
                                SHAPE.heads(),
                                "num_key_value_heads",
                                SHAPE.kvHeads(),
                                "vocab_size",
                                SHAPE.vocabulary(),
                                "max_position_embeddings",
                                8192));
        var random = new Random(1);
        try (var node = new Node(
                Role.DECODE,
                cuda,
                List.of(
                        "--model-path=" + folder,
                        "--load-format=dummy",
                        "--max-total-tokens=16384",
                        "--cuda-graph-max-bs=" + SHAPE.batch()))) {
            double prefill = Double.MAX_VALUE;
            for (int i = 0; i < 3; i++) {
                prefill = Math.min(
                        prefill,
                        seconds(
                                node,
                                random.ints(SHAPE.prompt(), 0, SHAPE.vocabulary())
                                        .toArray(),
                                1));
            }
            double flops = 2.0 * SHAPE.layerWeights() * SHAPE.prompt() + SHAPE.layers() * attentionFlops;
            report(
                    "Prefill, " + SHAPE.prompt() + " tokens",
                    SHAPE.prompt() / prefill,
                    "tokens/s",
                    flops / prefill / peak);

            int tokens = 10 * REPEATS;
            double rate = tokens / Math.min(seconds(node, new int[] {1}, tokens), seconds(node, new int[] {2}, tokens));
            double weightBytes = 2.0 * (SHAPE.layerWeights() + (long) SHAPE.vocabulary() * SHAPE.hidden());
            report("Decode, 1 stream", rate, "tokens/s", rate * weightBytes / bandwidth);
        }
    }

    /** Random values, since a card draws less power on constant ones, and so clocks higher. */
    private static void fill(AttentionRig rig, CudaMemory memory) {
        var random = new SplittableRandom(1);
        MemorySegment values = MemorySegment.ofArray(new byte[(int) Math.min(memory.bytes(), 1 << 20)]);
        LongStream.range(0, values.byteSize() / 2)
                .forEach(i -> ElementType.BFLOAT16.set(values, i, (float) random.nextGaussian()));
        for (long at = 0; at < memory.bytes(); at += values.byteSize()) {
            rig.copyStreams.upload(
                    memory.address + at,
                    ElementType.BFLOAT16,
                    values.asSlice(0, Math.min(values.byteSize(), memory.bytes() - at)),
                    ElementType.BFLOAT16);
        }
    }

    private static double seconds(Node node, int[] prompt, int outputTokens) {
        long start = System.nanoTime();
        node.generate(
                Generation.of("timed", prompt, outputTokens, new int[0], Sampling.greedy(Sampling.NO_LOGPROBS)), null);
        return (System.nanoTime() - start) / 1e9;
    }

    private double seconds(AttentionRig rig, Runnable work) {
        long start = rig.context.owned(cuda.createEvent(), cuda::destroyEvent);
        long end = rig.context.owned(cuda.createEvent(), cuda::destroyEvent);
        work.run();
        cuda.recordEvent(start, rig.stream);
        IntStream.range(0, REPEATS).forEach(_ -> work.run());
        cuda.recordEvent(end, rig.stream);
        return cuda.secondsBetween(start, end) / REPEATS;
    }

    private static void report(String what, double value, String unit, double shareOfCeiling) {
        System.out.printf(
                Locale.ROOT, "%-40s %10.2f %-9s %4.0f%% of its ceiling%n", what, value, unit, 100 * shareOfCeiling);
    }
}
