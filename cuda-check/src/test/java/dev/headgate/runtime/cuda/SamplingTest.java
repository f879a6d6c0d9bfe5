package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.Draw;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.cpu.CpuDevice;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.assertj.core.data.Offset;
import org.junit.jupiter.api.Test;

/** The device's sampler against the CPU's, on logits that both compute exactly, with many ties. */
class SamplingTest {
    private static final int VOCABULARY = 3_001;
    private static final int WIDTH = 4;
    private static final int POISON = VOCABULARY - 1;

    /** More than one pass holds. */
    private static final int SEQUENCES = 260;

    private static List<Sample> run(Device device, List<Span> spans) {
        try (device) {
            var random = new Random(1);
            Device.Matrix table = device.matrix(VOCABULARY, WIDTH, ElementType.FLOAT32);
            Device.Matrix head = device.matrix(VOCABULARY, WIDTH, ElementType.FLOAT32);
            float[] values = new float[VOCABULARY * WIDTH];
            IntStream.range(0, values.length).forEach(i -> values[i] = random.nextInt(-16, 17) / 8f);
            head.write(0, MemorySegment.ofArray(values));
            values[POISON * WIDTH] = Float.NaN;
            table.write(0, MemorySegment.ofArray(values));
            Device.Activations hidden = device.activations(SEQUENCES, WIDTH);

            return device.compile(SEQUENCES, operations -> {
                        operations.embed(table, hidden);
                        operations.sample(hidden, head);
                    })
                    .launch(spans)
                    .await();
        }
    }

    private static Span span(Random random, int last) {
        int[] tokens = IntStream.concat(random.ints(2_000, 0, POISON), IntStream.of(last))
                .toArray();
        boolean penalized = random.nextBoolean();
        var draw = new Draw(
                random.nextInt(3) * 0.6f,
                random.nextInt(4) == 0 ? random.nextInt(1, 50) : 0,
                random.nextInt(4) == 0 ? random.nextFloat() : 1,
                random.nextInt(4) == 0 ? 0.21f : 0,
                penalized ? 0.5f : 0,
                penalized ? 0.25f : 0,
                penalized ? 2 : 1,
                1_000,
                random.nextDouble(),
                random.nextInt(-1, 4),
                random.nextInt(3) == 0 ? Map.of(random.nextInt(POISON), 100f, POISON, -2.5f) : Map.of(),
                random.nextInt(3) == 0
                        ? random.ints(Math.ceilDiv(VOCABULARY, Integer.SIZE)).toArray()
                        : null,
                random.nextInt(9) == 0 ? random.nextInt(VOCABULARY) : Draw.FREE);
        return new Span(tokens, 2_000, 1, new int[63], -1, draw);
    }

    @Test
    void drawsTheSameTokensWithEverySetting() {
        var random = new Random(2);
        List<Span> spans = IntStream.range(0, SEQUENCES)
                .mapToObj(i -> span(random, i == 5 ? POISON : i))
                .toList();
        var gpu = new InstrumentedCuda(Gpus.open());

        List<Sample> expected = run(new CpuDevice(1), spans);
        List<Sample> actual = run(Gpus.device(gpu.cuda, ElementType.FLOAT32, 0), spans);

        assertThat(actual.get(5).valid()).isFalse();
        assertThat(actual)
                .extracting(Sample::token)
                .isEqualTo(expected.stream().map(Sample::token).toList());
        for (int i = 0; i < SEQUENCES; i++) {
            assertThat(actual.get(i).topIds()).isEqualTo(expected.get(i).topIds());
            assertThat(actual.get(i).topLogprobs())
                    .containsExactly(expected.get(i).topLogprobs(), Offset.offset(1e-5f));
            assertThat(actual.get(i).logprob()).isCloseTo(expected.get(i).logprob(), Offset.offset(1e-5f));
        }
        assertThat(gpu.calls).containsEntry("sample", 2);
    }
}
