package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.ElementType.BFLOAT16;
import static dev.headgate.runtime.ElementType.FLOAT16;
import static dev.headgate.runtime.ElementType.FLOAT32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.Draw;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Quantized;
import dev.headgate.runtime.RandomLayer;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.ScalarDevice;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.cpu.product.KernelSet;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

class CpuDeviceTest {
    private static final int[] LENGTHS = {1, 33, 150, 7};
    private static final Draw ALL_LOGPROBS = new Draw(0, 0, 1, 0, 0, 0, 1, 0, 0, RandomLayer.VOCABULARY);

    static Stream<RandomLayer.Shape> shapes() {
        return Stream.of(
                new RandomLayer.Shape(64, 96, 3, 1, 64, BFLOAT16, BFLOAT16),
                new RandomLayer.Shape(50, 301, 4, 4, 10, BFLOAT16, FLOAT32),
                new RandomLayer.Shape(37, 260, 14, 2, 6, FLOAT16, FLOAT32),
                new RandomLayer.Shape(64, 301, 2, 1, 16, Quantized.INT8, FLOAT32),
                new RandomLayer.Shape(24, 5, 2, 1, 80, FLOAT32, FLOAT32));
    }

    @ParameterizedTest
    @MethodSource("shapes")
    void matchesTheOracleOnRaggedShapesAndShuffledPages(RandomLayer.Shape shape) {
        List<Sample> expected = run(new ScalarDevice(), shape, 1000, true);
        List<Sample> actual = run(new CpuDevice(2), shape, 1000, true);

        // A bfloat16 cache can round a value the other way after a float32 rounding.
        float tolerance = shape.cache() == BFLOAT16 ? 2e-3f : 5e-5f;
        assertThat(actual).hasSize(LENGTHS.length);
        for (int i = 0; i < LENGTHS.length; i++) {
            assertThat(byId(actual.get(i))).containsExactly(byId(expected.get(i)), within(tolerance));
        }
    }

    @ParameterizedTest
    @MethodSource("shapes")
    void givesTheSameBitsForAnyBatchChunkAndThreadCount(RandomLayer.Shape shape) {
        List<Sample> whole = run(new CpuDevice(1), shape, 1000, true);

        assertThat(run(new CpuDevice(3), shape, 1, false))
                .usingRecursiveComparison()
                .isEqualTo(whole);
        assertThat(run(new CpuDevice(2), shape, 19, true))
                .usingRecursiveComparison()
                .isEqualTo(whole);
    }

    @ParameterizedTest
    @EnumSource(names = {"Q8_0", "Q5_1"})
    void roundedRowsGiveTheSameBitsForAnyBatchChunkAndThreadCount(BlockFormat format) {
        var shape = new RandomLayer.Shape(64, 96, 2, 1, 16, format, BFLOAT16);
        IntFunction<Device> rounding =
                threads -> new CpuDevice(threads, Collectives.alone(), KernelSet.ofThisHost(true));
        List<Sample> whole = run(rounding.apply(1), shape, 1000, true);

        assertThat(run(rounding.apply(3), shape, 1, false))
                .usingRecursiveComparison()
                .isEqualTo(whole);
        assertThat(run(rounding.apply(2), shape, 19, true))
                .usingRecursiveComparison()
                .isEqualTo(whole);
        assertThat(byId(run(new CpuDevice(1), shape, 1000, true).getLast())).isNotEqualTo(byId(whole.getLast()));
    }

    /** A last chunk of one token is divided by keys, and any other by queries. */
    @Test
    void aLongSequenceGivesTheSameBitsHoweverItIsDivided() {
        int length = 2 * Attention.SEGMENT_TOKENS + 2;
        float[] byQueries = afterLongPrompt(new CpuDevice(1), length, 250);

        assertThat(afterLongPrompt(new CpuDevice(3), length, (length - 1) / 5)).isEqualTo(byQueries);
        assertThat(byQueries).containsExactly(afterLongPrompt(new ScalarDevice(), length, 250), within(5e-5f));
    }

    private static float[] afterLongPrompt(Device device, int length, int chunk) {
        try (device) {
            Program program = RandomLayer.compile(device, new RandomLayer.Shape(8, 4, 1, 1, 6, BFLOAT16, FLOAT32));
            int[] tokens = new Random(4).ints(length, 0, RandomLayer.VOCABULARY).toArray();
            int[] pages = IntStream.range(0, RandomLayer.PAGES).toArray();
            List<Sample> last = List.of();
            for (int from = 0; from < length; from += chunk) {
                last = program.launch(List.of(
                                new Span(tokens, from, Math.min(chunk, length - from), pages, -1, ALL_LOGPROBS)))
                        .await();
            }
            return byId(last.getFirst());
        }
    }

    @Test
    void aStepThatSamplesNothingEndsWithItsCache() {
        List<Integer> rowsSeen = new ArrayList<>();
        try (var device = new CpuDevice(1)) {
            Program program = device.compile(4, operations -> {
                operations.cacheIsComplete();
                ((Recorder) operations).builder().add(step -> rowsSeen.add(step.rows));
            });
            program.launch(List.of(new Span(new int[5], 0, 3, new int[1], -1, (Draw) null)))
                    .await();
            program.launch(List.of(new Span(new int[5], 3, 2, new int[1], -1, ALL_LOGPROBS)))
                    .await();
        }

        assertThat(rowsSeen).containsExactly(2);
    }

    @Test
    void samplesMoreSequencesThanItHoldsLogitsFor() {
        try (var device = new CpuDevice(2)) {
            Program program = RandomLayer.compile(device, shapes().findFirst().orElseThrow());
            List<Span> spans = IntStream.range(0, 50)
                    .mapToObj(i -> new Span(new int[] {i}, 0, 1, new int[] {i}, -1, ALL_LOGPROBS))
                    .toList();

            List<Sample> alone = spans.stream()
                    .map(span -> program.launch(List.of(span)).await().getFirst())
                    .toList();

            assertThat(program.launch(spans).await()).usingRecursiveComparison().isEqualTo(alone);
        }
    }

    @Test
    void refusesWhatWouldTouchForeignMemory() {
        var device = new CpuDevice(1);
        Program program = RandomLayer.compile(device, shapes().findFirst().orElseThrow());
        Span valid = new Span(new int[] {1}, 0, 1, new int[] {0}, -1, null);

        assertThatThrownBy(() ->
                        program.launch(List.of(new Span(new int[] {1}, 0, 1, new int[] {RandomLayer.PAGES}, -1, null))))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> program.launch(
                        List.of(new Span(new int[] {RandomLayer.VOCABULARY}, 0, 1, new int[] {0}, -1, null))))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> program.launch(Collections.nCopies(RandomLayer.MAX_ROWS + 1, valid)))
                .hasMessageContaining("compiled for");
        assertThatThrownBy(() -> device.compile(
                        4, operations -> operations.gatedSilu(device.activations(4, 9), device.activations(4, 4))))
                .hasMessageContaining("4 x 9");
        device.close();
        assertThatThrownBy(() -> program.launch(List.of(valid))).hasMessage("the device is closed");
    }

    private static List<Sample> run(Device device, RandomLayer.Shape shape, int chunk, boolean batched) {
        try (device) {
            Program program = RandomLayer.compile(device, shape);
            var random = new Random(3);
            List<Integer> slots = new ArrayList<>(
                    IntStream.range(0, RandomLayer.PAGES).boxed().toList());
            Collections.shuffle(slots, new Random(chunk));
            int[][] tokens = Arrays.stream(LENGTHS)
                    .mapToObj(length ->
                            random.ints(length, 0, RandomLayer.VOCABULARY).toArray())
                    .toArray(int[][]::new);
            var samples = new IdentityHashMap<int[], Sample>();
            for (int from = 0; from < Arrays.stream(LENGTHS).max().orElseThrow(); from += chunk) {
                List<Span> step = new ArrayList<>();
                for (int i = 0; i < LENGTHS.length; i++) {
                    int count = Math.min(chunk, LENGTHS[i] - from);
                    int[] pages = slots.subList(8 * i, 8 * i + 8).stream()
                            .mapToInt(slot -> slot)
                            .toArray();
                    if (count > 0) {
                        step.add(new Span(
                                tokens[i], from, count, pages, -1, from + count == LENGTHS[i] ? ALL_LOGPROBS : null));
                    }
                }
                for (List<Span> spans :
                        batched ? List.of(step) : step.stream().map(List::of).toList()) {
                    Iterator<Sample> drawn = program.launch(spans).await().iterator();
                    spans.stream()
                            .filter(span -> span.draw() != null)
                            .forEach(span -> samples.put(span.tokens(), drawn.next()));
                }
            }
            return Arrays.stream(tokens).map(samples::get).toList();
        }
    }

    private static float[] byId(Sample sample) {
        float[] logprobs = new float[RandomLayer.VOCABULARY];
        IntStream.range(0, logprobs.length)
                .forEach(rank -> logprobs[sample.topIds()[rank]] = sample.topLogprobs()[rank]);
        return logprobs;
    }
}
