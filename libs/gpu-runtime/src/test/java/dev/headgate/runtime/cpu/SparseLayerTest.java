package dev.headgate.runtime.cpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.RandomSparseLayer;
import dev.headgate.runtime.ScalarDevice;
import dev.headgate.runtime.cpu.product.KernelSet;
import dev.headgate.runtime.cpu.simd.PackedPanels;
import dev.headgate.runtime.cpu.simd.Panels;
import dev.headgate.runtime.cpu.simd.Simd;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import jdk.incubator.vector.FloatVector;
import org.assertj.core.data.Offset;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** The operations of a sparse model against the scalar oracle, and against themselves. */
class SparseLayerTest {
    /** The JVM emulates a width that the processor lacks, far too slowly for the larger layers. */
    private static final boolean EMULATED = Simd.FLOATS.vectorBitSize() > FloatVector.SPECIES_PREFERRED.vectorBitSize();

    /** A narrow cache can round a value the other way after a float32 rounding. */
    @ParameterizedTest
    @CsvSource({
        "ODD, FLOAT32, FLOAT32, 0.0001",
        "ODD, BFLOAT16, BFLOAT16, 0.005",
        "ODD, FLOAT8_E4M3, FLOAT8_E4M3, 0.005",
        "WIDE, FLOAT32, BFLOAT16, 0.0001",
        "WIDE, FLOAT8_E4M3, FLOAT8_E4M3, 0.005",
        "LONG, FLOAT32, FLOAT32, 0.0001",
        "TIED, FLOAT32, BFLOAT16, 0.0001"
    })
    void matchesTheOracle(RandomSparseLayer layer, ElementType entries, ElementType keys, float tolerance) {
        assumeTrue(layer == RandomSparseLayer.ODD || !EMULATED);
        List<float[]> expected = layer.run(new ScalarDevice(), entries, keys, 190);

        List<float[]> actual = run(layer, entries, keys, 2, 37);

        assertThat(actual).hasSize(10);
        IntStream.range(0, actual.size())
                .forEach(i -> assertThat(actual.get(i)).containsExactly(expected.get(i), Offset.offset(tolerance)));
    }

    @ParameterizedTest
    @CsvSource({"ODD, BFLOAT16", "WIDE, FLOAT8_E4M3", "LONG, BFLOAT16"})
    void givesTheSameBitsWhateverTheChunksAndThreads(RandomSparseLayer layer, ElementType cache) {
        assumeFalse(EMULATED);
        List<float[]> whole = run(layer, cache, cache, 1, 190);

        assertThat(run(layer, cache, cache, 3, 1)).containsExactlyElementsOf(whole);
        assertThat(run(layer, cache, cache, 2, 13)).containsExactlyElementsOf(whole);
    }

    @ParameterizedTest
    @EnumSource
    void packedWeightsExpandExactly(Packing packing) {
        int inputs = 300;
        byte[] rows = new byte[Panels.COLUMNS * (int) packing.rowBytes(inputs)];
        new Random(1).nextBytes(rows);
        IntStream.range(0, rows.length)
                .filter(i -> i % packing.rowBytes(inputs) >= packing.valueBytes(inputs))
                .forEach(i -> rows[i] = (byte) (100 + i % 50));
        try (var memory = new NativeMemory()) {
            var matrix = new PackedBand(
                    memory,
                    KernelSet.ofThisHost(false).kernelFor(packing),
                    0,
                    new Device.Band(Panels.COLUMNS, packing),
                    inputs);
            matrix.write(0, MemorySegment.ofArray(rows));
            MemorySegment lines = memory.allocate(320 * PackedPanels.LINE);

            PackedPanels.widen(
                    packing,
                    matrix.panel(0),
                    inputs,
                    0,
                    inputs,
                    memory.allocate(PackedPanels.LINE).address(),
                    lines.address());

            for (int i = 0; i < inputs * Panels.COLUMNS; i++) {
                MemorySegment row = MemorySegment.ofArray(rows).asSlice(i % Panels.COLUMNS * packing.rowBytes(inputs));
                assertThat(ElementType.FLOAT32.get(lines, i))
                        .isEqualTo(packing.weight(row, inputs, i / Panels.COLUMNS));
            }
        }
    }

    @Test
    void topKTakesTheLowerNumberOfEqualScores() {
        var random = new Random(5);
        for (int round = 0; round < 300; round++) {
            int count = random.nextInt(1, 70);
            // Few values, with both zeros among them.
            double[] scores = random.ints(count + (long) random.nextInt(500), -3, 4)
                    .mapToDouble(value -> value * (random.nextBoolean() ? 1.0 : -1.0))
                    .toArray();
            var even = new TopK(count);
            var odd = new TopK(count);
            IntStream.range(0, scores.length).forEach(i -> (i % 2 == 0 ? even : odd).offer((float) scores[i], i));
            float[] chosen = new float[count];

            odd.offerAll(even);
            odd.write(chosen, 0);

            assertThat(IntStream.range(0, count).map(i -> (int) chosen[i]).toArray())
                    .isEqualTo(ScalarDevice.best(scores, count));
        }
    }

    private static List<float[]> run(
            RandomSparseLayer layer, ElementType entries, ElementType keys, int threads, int chunk) {
        try (var device = new CpuDevice(threads)) {
            return layer.run(device, entries, keys, chunk);
        }
    }
}
