package dev.headgate.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class BlockFormatTest {
    static List<String> types() {
        return List.of(
                "F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL",
                "IQ4_XS", "MXFP4");
    }

    /** Recorded by scripts/reference/record_blocks.py. */
    @ParameterizedTest
    @MethodSource("types")
    void dequantisesExactlyAsTheGgufPackageDoes(String type) throws IOException {
        String[] recorded =
                Files.readAllLines(Path.of(System.getProperty("headgate.root"), "fixtures/blocks.txt")).stream()
                        .map(line -> line.split(" ", -1))
                        .filter(fields -> fields[0].equals(type))
                        .findFirst()
                        .orElseThrow();
        MemorySegment row = MemorySegment.ofArray(Base64.getDecoder().decode(recorded[1]));
        float[] expected = MemorySegment.ofArray(Base64.getDecoder().decode(recorded[2]))
                .toArray(ValueLayout.JAVA_FLOAT_UNALIGNED);
        WeightFormat format = switch (type) {
            case "F32" -> ElementType.FLOAT32;
            case "F16" -> ElementType.FLOAT16;
            case "BF16" -> ElementType.BFLOAT16;
            default -> BlockFormat.valueOf(type);
        };

        float[] actual = new float[expected.length];
        for (int i = 0; i < actual.length; i++) {
            actual[i] = format.weight(row, actual.length, i);
        }

        assertThat(format.rowBytes(expected.length)).isEqualTo(row.byteSize());
        assertThat(actual).containsExactly(expected, within(0f));
        if (format instanceof BlockFormat blocks) {
            float[] expanded = new float[expected.length];
            blocks.expand(row, MemorySegment.ofArray(expanded));
            assertThat(expanded).isEqualTo(actual);
        }
    }
}
