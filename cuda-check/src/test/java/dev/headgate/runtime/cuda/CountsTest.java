package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Draw;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Counts what a step of a real model's shape asks of one GPU, beside the least that it could. These are not speeds. */
@Timeout(value = 15, unit = TimeUnit.MINUTES)
class CountsTest {
    private static final int CHUNK = 4096;
    private static final int CACHED = 8192;
    private static final int HIDDEN = 4096;
    private static final int BATCH = 32;
    private static final Draw NUCLEUS = new Draw(0.7f, 50, 0.9f, 0, 0, 0, 1, 0, 0.5, -1);

    private final CountingCuda gpu = new CountingCuda();
    private final CudaDevice device = Gpus.device(gpu.cuda, ElementType.BFLOAT16, BATCH);
    private int[] lengths;
    private Model model;
    private Program program;
    private double weightBytes;

    @Test
    void llama() {
        load("llama-3.1-8b", 30_000);
        CacheLayout layout = model.layout();
        double tokenBytes = (double) layout.blockBytes(Block.Kind.PAGE) / layout.pageTokens();

        decode();
        holdDecodeTo(
                "Llama-3.1-8B", weightBytes + tokenBytes * IntStream.of(lengths).sum(), "attend_rows");
        assertThat(gpu.byKernel.get("sample").requested() / BATCH / (model.vocabulary() * Float.BYTES))
                .as("passes over the vocabulary, with top-k and top-p")
                .isBetween(7.0, 12.0);

        prefill();
        report("Llama-3.1-8B, prefill", weightBytes + tokenBytes * (CACHED + CHUNK));
    }

    @Test
    void flash() {
        load("deepseek-v4-flash", 300_000);
        int layers = 43;
        double expertWeights = 3.0 * 2048 * HIDDEN;
        double expertBytes = expertWeights / HIDDEN * Packing.FLOAT4.rowBytes(HIDDEN);
        // The groups are the entries that the indexer chooses among, its keys, and the pooled entries.
        double[] rowBytes = model.layout().groups().stream()
                .mapToDouble(CacheLayout.Group::rowBytes)
                .toArray();
        long windowBytes = model.layout().blockBytes(Block.Kind.TAIL);

        decode();
        double cacheBytes = IntStream.of(lengths)
                .mapToDouble(length -> windowBytes
                        + rowBytes[0] * Math.min(length / 4.0, 512)
                        + (length > 4 * 512 ? rowBytes[1] * length / 4 : 0)
                        + rowBytes[2] * length / 128)
                .sum();
        holdDecodeTo(
                "V4-Flash",
                weightBytes - layers * (256 - gpu.expertsUsed) * expertBytes + cacheBytes,
                "attend_entries",
                "select_keys");

        prefill();
        double tokenBytes = (double) model.layout().blockBytes(Block.Kind.PAGE)
                / model.layout().pageTokens();
        report(
                "V4-Flash, prefill",
                weightBytes - layers * (256 - gpu.expertsUsed) * expertBytes + tokenBytes * (CACHED + CHUNK));
        assertThat(2 * expertWeights * 6 * CHUNK * layers / loadedBy("multiply"))
                .as("the experts' operations for each byte that a block of any packed product loads")
                .isGreaterThan(50);
        assertThat(gpu.byKernel.get("group_by_expert").requested() / (layers * 6.0 * CHUNK * Float.BYTES))
                .as("accesses for each route while they are grouped")
                .isBetween(2.0, 16.0);
        assertThat(loadedBy("select_keys"))
                .as("what the indexer loads, beside every row reading the cached keys")
                .isLessThan(rowBytes[1] * CACHED / 4 * CHUNK / 2);
    }

    @Test
    void severalBlocksShareTheChecksumOfOneSlice() {
        long slice = 512 << 10;
        CudaMemory pool = device.allocate(slice);

        gpu.count(() -> pool.checksums(new long[] {0}, new long[] {slice}));

        assertThat(gpu.total().blocks()).isGreaterThanOrEqualTo(4);
        assertThat(gpu.total().requested()).isBetween(1.0 * slice, 1.1 * slice);
    }

    private void load(String name, int longest) {
        lengths = IntStream.concat(new SplittableRandom(1).ints(BATCH - 2, 200, 1500), IntStream.of(8_000, longest))
                .toArray();
        model = Model.of(ModelFolder.local(Fixture.folder(name)).config(), ElementType.BFLOAT16, ElementType.BFLOAT16);
        var pool = new PoolShape(
                model.layout(),
                IntStream.of(lengths).map(model.layout()::pagesFor).sum(),
                model.layout().tail() == null ? 0 : BATCH);
        program = model.compile(device, Weights.dummy().deferring(_ -> {}), pool, device.allocate(pool.bytes()), CHUNK);
        // A step reads only its own tokens' embeddings.
        weightBytes =
                Footprint.onGpu(model, Weights.dummy(), 1, ElementType.BFLOAT16).weightBytes()
                        - 2.0 * model.vocabulary() * HIDDEN;
    }

    private void decode() {
        List<Span> step = new ArrayList<>();
        int page = 0;
        for (int length : lengths) {
            step.add(span(length - 1, 1, page, step.size()));
            page += step.getLast().pages().length;
        }
        gpu.count(() -> program.launch(step).await());
    }

    private void prefill() {
        gpu.count(() -> program.launch(List.of(span(CACHED, CHUNK, 0, 0))).await());
    }

    private Span span(int from, int count, int firstPage, int tail) {
        return new Span(
                new SplittableRandom(tail)
                        .ints(from + count, 0, model.vocabulary())
                        .toArray(),
                from,
                count,
                IntStream.range(firstPage, firstPage + model.layout().pagesFor(from + count))
                        .toArray(),
                model.layout().tail() == null ? -1 : tail,
                NUCLEUS);
    }

    private void holdDecodeTo(String name, double leastBytes, String... byLength) {
        report(name + ", decode", leastBytes);
        assertThat(gpu.graphLaunches).isOne();
        assertThat(gpu.waits).isOne();
        assertThat(gpu.total().moved() / leastBytes).isBetween(0.99, 1.2);
        assertThat(byLength)
                .allSatisfy(kernel ->
                        assertThat(gpu.byKernel.get(kernel).skew()).as(kernel).isBetween(1.0, 2.0));
    }

    private double loadedBy(String prefix) {
        return gpu.byKernel.entrySet().stream()
                .filter(kernel -> kernel.getKey().startsWith(prefix))
                .mapToDouble(kernel -> kernel.getValue().loaded())
                .sum();
    }

    private void report(String step, double leastBytes) {
        CountingCuda.Count total = gpu.total();
        var text = new StringBuilder(String.format(
                Locale.ROOT,
                "Counts, not speeds. %s: %d kernels in %d launches, %d wait, %.1f GB moved where %.1f must be (%.2fx)%n",
                step,
                total.launches(),
                gpu.graphLaunches > 0 ? gpu.graphLaunches : total.launches(),
                gpu.waits,
                total.moved() / 1e9,
                leastBytes / 1e9,
                total.moved() / leastBytes));
        gpu.byKernel.forEach((kernel, count) -> {
            if (count.loaded() > total.loaded() / 200 || kernel.matches("attend.*|select_keys.*")) {
                text.append(String.format(
                        Locale.ROOT,
                        "  %-22s %4d kernels %8.2f GB moved %9.2f GB loaded by blocks%s%n",
                        kernel,
                        count.launches(),
                        count.moved() / 1e9,
                        count.loaded() / 1e9,
                        count.skew() == 0
                                ? ""
                                : String.format(Locale.ROOT, ", the busiest %.2fx the mean", count.skew())));
            }
        });
        System.out.print(text);
    }
}
