package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.Draw;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.RandomLayer;
import dev.headgate.runtime.RandomSparseLayer;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.ScalarDevice;
import dev.headgate.runtime.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.assertj.core.data.Offset;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A dense layer, against the scalar oracle; and what a step may ask of the driver. */
class LayerTest {
    private static final Draw ALL_LOGPROBS = new Draw(0, 0, 1, 0, 0, 0, 1, 0, 0, RandomLayer.VOCABULARY);
    private static final int[] LENGTHS = {1, 33, 90, 7};
    private static final RandomLayer.Shape PLAIN =
            new RandomLayer.Shape(64, 1100, 4, 2, 64, ElementType.BFLOAT16, ElementType.BFLOAT16);

    private final InstrumentedCuda gpu = new InstrumentedCuda(Gpus.open());

    /** A cache narrower than the activations can round a value the other way after a float32 rounding. */
    @ParameterizedTest
    @CsvSource({
        "FLOAT32, 50, 301, 4, 4, 10, BFLOAT16, FLOAT32, 0.00005",
        "FLOAT32, 137, 260, 14, 2, 6, FLOAT16, BFLOAT16, 0.002",
        "FLOAT32, 24, 5, 2, 1, 80, FLOAT32, FLOAT8_E4M3, 0.002",
        "BFLOAT16, 64, 1100, 4, 2, 64, FLOAT16, BFLOAT16, 0.1"
    })
    void matchesTheOracle(
            ElementType type,
            int hidden,
            int intermediate,
            int heads,
            int kvHeads,
            int headSize,
            ElementType weights,
            ElementType cache,
            float tolerance) {
        var shape = new RandomLayer.Shape(hidden, intermediate, heads, kvHeads, headSize, weights, cache);
        List<float[]> expected = run(new ScalarDevice(), shape);
        List<float[]> actual = run(Gpus.device(gpu.cuda, type, 4), shape);

        assertThat(actual).hasSize(2 * LENGTHS.length);
        IntStream.range(0, actual.size())
                .forEach(i -> assertThat(actual.get(i)).containsExactly(expected.get(i), Offset.offset(tolerance)));
        assertThat(gpu.calls).containsEntry("launchGraph", 1);
    }

    /** The prompts in one step, then one more token of each. */
    private static List<float[]> run(Device device, RandomLayer.Shape shape) {
        try (device) {
            Program program = RandomLayer.compile(device, shape);
            var random = new Random(3);
            List<Span> prompts = IntStream.range(0, LENGTHS.length)
                    .mapToObj(i -> new Span(
                            random.ints(LENGTHS[i] + 1L, 0, RandomLayer.VOCABULARY)
                                    .toArray(),
                            0,
                            LENGTHS[i],
                            new int[] {40 - i, i, 20 + i},
                            -1,
                            ALL_LOGPROBS))
                    .toList();
            List<Sample> samples = new ArrayList<>(program.launch(prompts).await());
            samples.addAll(program.launch(prompts.stream()
                            .map(span -> new Span(span.tokens(), span.end(), 1, span.pages(), -1, ALL_LOGPROBS))
                            .toList())
                    .await());
            return samples.stream().map(RandomSparseLayer::byId).toList();
        }
    }

    private static List<Span> decoding(int sequences) {
        return IntStream.range(0, sequences)
                .mapToObj(i -> new Span(new int[] {i}, 0, 1, new int[] {i}, -1, ALL_LOGPROBS))
                .toList();
    }

    @Test
    void aDecodeStepIsOneGraphBetweenTwoCopiesAndALargerOneIsEager() {
        try (var device = Gpus.device(gpu.cuda, ElementType.BFLOAT16, 3)) {
            Program program = RandomLayer.compile(device, PLAIN);
            for (int batch = 1; batch <= 3; batch++) {
                gpu.calls.clear();
                Program.Launch launch = program.launch(decoding(batch));
                assertThat(gpu.calls).isEqualTo(Map.of("upload", 1, "launchGraph", 1, "download", 1));
                assertThat(launch.await()).hasSize(batch);
            }
            gpu.calls.clear();
            assertThat(program.launch(decoding(4)).await()).hasSize(4);
            assertThat(gpu.calls)
                    .containsEntry("synchronize", 1)
                    .containsKeys("multiply", "sample")
                    .doesNotContainKeys("launchGraph", "allocate", "allocatePinned", "loadModule");
        }
    }

    @Test
    void refusesWhatWouldTouchForeignMemory() {
        var device = Gpus.device(gpu.cuda, ElementType.BFLOAT16, 0);
        Program program = RandomLayer.compile(device, PLAIN);

        assertThatThrownBy(() ->
                        program.launch(List.of(new Span(new int[] {1}, 0, 1, new int[] {RandomLayer.PAGES}, -1, null))))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> program.launch(
                        List.of(new Span(new int[] {RandomLayer.VOCABULARY}, 0, 1, new int[] {0}, -1, null))))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> program.launch(decoding(RandomLayer.MAX_ROWS + 1)))
                .hasMessageContaining("compiled for");
        device.close();
        assertThatThrownBy(() -> program.launch(decoding(1))).hasMessage("the device is closed");
    }
}
