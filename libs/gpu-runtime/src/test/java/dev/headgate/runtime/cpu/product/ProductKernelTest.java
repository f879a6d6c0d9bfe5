package dev.headgate.runtime.cpu.product;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Quantized;
import dev.headgate.runtime.WeightFormat;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The Java kernels against plain sums, and every instruction set's against them. */
class ProductKernelTest {
    private static final int OUTPUTS = 37;
    private static final int ROWS = 19;
    private static final List<KernelSet.Source> SETS = new ArrayList<>();

    record Case(WeightFormat format, ProductKernel twin) {
        /** More than one slab, and a ragged end where the format allows it. */
        int inputs() {
            return format instanceof BlockFormat blocks ? 256 + blocks.blockValues() : 301;
        }

        RandomMatrix matrix() {
            return new RandomMatrix(twin.layout(), RandomMatrix.rows(format, OUTPUTS, inputs()), inputs());
        }

        @Override
        public String toString() {
            return twin.layout().name() + " " + twin.numerics();
        }
    }

    @BeforeAll
    static void findSets() throws IOException {
        String emulated = System.getProperty("headgate.emulatedKernels");
        for (InstructionSet set : InstructionSet.values()) {
            NativeLibrary.load(set).filter(NativeLibrary::runsHere).ifPresent(SETS::add);
            if (emulated != null) {
                SETS.add(new EmulatedKernels(Path.of(emulated), set));
            }
        }
        System.out.println("Kernels under test: "
                + SETS.stream().map(KernelSet.Source::name).toList());
    }

    @AfterAll
    static void stopEmulators() {
        SETS.stream().filter(EmulatedKernels.class::isInstance).forEach(set -> ((EmulatedKernels) set).close());
    }

    @Test
    void everySetAttendsWithTheBitsOfTheJavaKernel() {
        assertThat(SETS)
                .allMatch(set -> KernelCheck.agreesWithJava(set.panelKernel().orElseThrow()));
        assertThat(KernelCheck.agreesWithJava((_, _, _, _, _, _, _, _, _, _, _) -> {}))
                .isFalse();
        assertThat(new KernelSet(SETS, true, List.of()).panelKernel().equals(PanelKernel.JAVA))
                .isEqualTo(SETS.isEmpty());
    }

    private static Stream<WeightFormat> quantised() {
        return Stream.concat(Stream.of(Quantized.INT8), Stream.of(BlockFormat.values()));
    }

    static Stream<Case> twins() {
        return Stream.concat(
                Stream.concat(Stream.of(ElementType.BFLOAT16, ElementType.FLOAT16, ElementType.FLOAT32), quantised())
                        .map(format -> new Case(format, KernelSet.javaKernel(format, true))),
                Stream.of(new Case(ElementType.BFLOAT16, new PairKernel())));
    }

    static Stream<Case> javaKernels() {
        return Stream.concat(twins(), quantised().map(format -> new Case(format, KernelSet.javaKernel(format, false))));
    }

    @ParameterizedTest
    @MethodSource("twins")
    void panelsHoldTheWeightsExactly(Case each) {
        RandomMatrix matrix = each.matrix();

        for (int output = 0; output < OUTPUTS; output++) {
            assertThat(matrix.unpack(output)).containsExactly(weights(each, matrix.rows.get(output)), within(0f));
        }
    }

    @ParameterizedTest
    @MethodSource("javaKernels")
    void aJavaKernelAddsUpItsRoundedRows(Case each) {
        RandomMatrix matrix = each.matrix();
        int inputs = each.inputs();
        float[] in = rows(5, inputs);

        float[] out = matrix.times(each.twin(), in, 5);

        for (int output = 0; output < OUTPUTS; output++) {
            float[] weights = weights(each, matrix.rows.get(output));
            for (int row = 0; row < 5; row++) {
                double[] rounded = round(
                        Arrays.copyOfRange(in, row * inputs, (row + 1) * inputs),
                        each.twin().numerics());
                double[] terms = IntStream.range(0, inputs)
                        .mapToDouble(k -> weights[k] * rounded[k])
                        .toArray();
                assertThat((double) out[row * OUTPUTS + output])
                        .isCloseTo(
                                Arrays.stream(terms).sum(),
                                within(2e-6
                                        * Arrays.stream(terms).map(Math::abs).sum()));
            }
        }
        assertThat(matrix.times(each.twin(), in, 1)).isEqualTo(Arrays.copyOf(out, OUTPUTS));
    }

    @ParameterizedTest
    @MethodSource("twins")
    void everySetGivesItsTwinsBitsForAnyNumberOfRows(Case each) {
        RandomMatrix matrix = each.matrix();
        float[] in = rows(ROWS, each.inputs());
        float[] expected = matrix.times(each.twin(), in, ROWS);

        for (KernelSet.Source set : setsWith(each)) {
            ProductKernel kernel = set.kernelFor(each.twin()).orElseThrow();
            for (int rows : new int[] {1, 2, 3, 4, 5, 7, 9, ROWS}) {
                assertThat(matrix.times(kernel, in, rows))
                        .as(set.name())
                        .isEqualTo(Arrays.copyOf(expected, rows * OUTPUTS));
            }
        }
    }

    /** The largest codes times the largest inputs, which is where a 16-bit sum would overflow. */
    @ParameterizedTest
    @MethodSource("twins")
    void everySetAgreesAtTheExtremesAndPassesOnNaN(Case each) {
        int inputs = each.inputs();
        List<MemorySegment> weights = RandomMatrix.rows(each.format(), 4, inputs);
        if (each.format() instanceof BlockFormat format) {
            for (int row = 0; row < 3; row++) {
                int header = format == BlockFormat.Q6_K ? 0 : 4;
                weights.get(row).asSlice(header, format.blockBytes() - 4L).fill(new byte[] {-1, -128, 0x77}[row]);
            }
        }
        var matrix = new RandomMatrix(each.twin().layout(), weights, inputs);
        float[] in = new float[4 * inputs];
        Arrays.fill(in, 0, inputs, 1);
        Arrays.fill(in, inputs, 2 * inputs, -1);
        in[3 * inputs + 40] = Float.NaN;
        float[] expected = matrix.times(each.twin(), in, 4);

        assertThat(Arrays.copyOfRange(expected, 8, 12)).containsOnly(0f);
        assertThat(expected[12]).isNaN();
        for (KernelSet.Source set : setsWith(each)) {
            ProductKernel kernel = set.kernelFor(each.twin()).orElseThrow();
            assertThat(matrix.times(kernel, in, 4)).as(set.name()).isEqualTo(expected);
            assertThat(matrix.times(kernel, in, 1)).as(set.name()).isEqualTo(Arrays.copyOf(expected, 4));
        }
    }

    private static List<KernelSet.Source> setsWith(Case each) {
        List<KernelSet.Source> sets = SETS.stream()
                .filter(set -> set.kernelFor(each.twin()).isPresent())
                .toList();
        assumeTrue(!sets.isEmpty(), "this processor has no such kernel; scripts/kernels-check emulates one");
        return sets;
    }

    private static float[] weights(Case each, MemorySegment row) {
        float[] weights = new float[each.inputs()];
        IntStream.range(0, weights.length)
                .forEach(k -> weights[k] = each.format().weight(row, weights.length, k));
        return weights;
    }

    /** With outliers, as real activations have. */
    private static float[] rows(int count, int inputs) {
        var random = new Random(5);
        float[] values = new float[count * inputs];
        IntStream.range(0, values.length)
                .forEach(i -> values[i] = (float) random.nextGaussian() * (i % 97 == 0 ? 30 : 1));
        return values;
    }

    private static double[] round(float[] row, String numerics) {
        return IntStream.range(0, row.length)
                .mapToDouble(k -> switch (numerics) {
                    case "bf16" -> Float.intBitsToFloat(ElementType.toBfloat16(row[k]) << 16);
                    case "int8" -> {
                        float largest = 0;
                        for (int i = k / 32 * 32; i < Math.min(row.length, k / 32 * 32 + 32); i++) {
                            largest = Math.max(largest, Math.abs(row[i]));
                        }
                        yield Math.rint(row[k] * (127 / largest)) * largest / 127;
                    }
                    default -> row[k];
                })
                .toArray();
    }
}
