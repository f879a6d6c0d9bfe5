package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.RandomSparseLayer;
import dev.headgate.runtime.ScalarDevice;
import java.util.List;
import java.util.stream.IntStream;
import org.assertj.core.data.Offset;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The operations of a sparse model against the scalar oracle. */
class SparseLayerTest {
    @ParameterizedTest
    @CsvSource({
        "ODD, FLOAT32, FLOAT32, FLOAT32, 0.0001",
        "ODD, BFLOAT16, BFLOAT16, BFLOAT16, 0.06",
        "WIDE, FLOAT32, FLOAT8_E4M3, FLOAT8_E4M3, 0.005",
        "WIDE, BFLOAT16, BFLOAT16, FLOAT8_E4M3, 0.06",
        "LONG, BFLOAT16, FLOAT8_E4M3, BFLOAT16, 0.06",
        "TIED, FLOAT32, FLOAT32, BFLOAT16, 0.0001"
    })
    void matchesTheOracle(
            RandomSparseLayer layer, ElementType type, ElementType entries, ElementType keys, float tolerance) {
        List<float[]> expected = layer.run(new ScalarDevice(type), entries, keys, 190);
        var gpu = new InstrumentedCuda(Gpus.open());
        // A small card, on which a prompt's rows are not split and single tokens are.
        gpu.multiprocessors = 2;

        try (var device = Gpus.device(gpu.cuda, type, 2)) {
            List<float[]> actual = layer.run(device, entries, keys, 101);

            assertThat(actual).hasSize(10);
            IntStream.range(0, actual.size())
                    .forEach(i -> assertThat(actual.get(i)).containsExactly(expected.get(i), Offset.offset(tolerance)));
        }
        assertThat(gpu.calls).containsKeys("launchGraph", "merge_keys", "select_keys_together");
        assertThat(gpu.calls.containsKey("multiply_tiles"))
                .isEqualTo(type == ElementType.BFLOAT16 && layer != RandomSparseLayer.ODD);
        assertThat(gpu.calls.containsKey("merge_entries")).isEqualTo(type == ElementType.BFLOAT16);
    }
}
