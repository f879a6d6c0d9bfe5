package dev.headgate.runtime.cpu.product;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class KernelSetTest {
    private record Offer(String name, Function<ProductKernel, ProductKernel> kernels) implements KernelSet.Source {
        @Override
        public Optional<ProductKernel> kernelFor(ProductKernel twin) {
            return Optional.ofNullable(kernels.apply(twin));
        }
    }

    @AfterEach
    void unpin() {
        System.clearProperty(KernelSet.PROPERTY);
    }

    /** The build only warns of a set that fails to compile. */
    @Test
    void theBuildHasTheNativeKernelsAndTheyPassTheirCheck() throws IOException {
        InstructionSet base =
                System.getProperty("os.arch").equals("aarch64") ? InstructionSet.NEON : InstructionSet.AVX2;
        assertThat(NativeLibrary.load(base)).as("the tests need a C compiler").isPresent();
        System.setProperty(KernelSet.PROPERTY, base.toString());
        KernelSet kernels = KernelSet.ofThisHost(true);

        kernels.kernelFor(BlockFormat.Q4_K);
        kernels.kernelFor(ElementType.BFLOAT16);

        assertThat(kernels.name()).isEqualTo(base.toString());
        assertThat(kernels.numerics()).isEqualTo("-int8");
        assertThat(kernels.warnings()).isEmpty();
        kernels.kernelFor(Packing.FLOAT8);
        assertThat(kernels.name()).contains(base.toString(), "java");
    }

    @Test
    void aKernelThatDisagreesGivesWayToTheNextWithAWarning() {
        var unrounded = new Offer("wrong", twin -> new FloatKernel((BlockPanels) twin.layout()));
        var kernels = new KernelSet(List.of(unrounded, new Offer("right", twin -> twin)), true, List.of());

        assertThat(kernels.kernelFor(BlockFormat.Q4_0)).isInstanceOf(IntegerKernel.class);
        assertThat(kernels.name()).isEqualTo("right");
        assertThat(kernels.warnings()).singleElement().asString().contains("wrong", "Q4_0", "disagrees");
    }

    @Test
    void onlyRoundingLetsBfloat16UseItsDotProductAndThatShowsInTheNumerics() {
        List<Offer> all = List.of(new Offer("all", twin -> twin));
        var rounding = new KernelSet(all, true, List.of());
        var exact = new KernelSet(all, false, List.of());

        assertThat(rounding.kernelFor(ElementType.BFLOAT16)).isInstanceOf(PairKernel.class);
        assertThat(rounding.numerics()).isEqualTo("-bf16");
        assertThat(exact.kernelFor(ElementType.BFLOAT16)).isInstanceOf(FloatKernel.class);
        assertThat(exact.numerics()).isEmpty();
    }

    @Test
    void theSetCanBePinnedToJavaButNotToOneThatIsAbsent() {
        System.setProperty(KernelSet.PROPERTY, "java");
        assertThat(KernelSet.ofThisHost(true).kernelFor(BlockFormat.Q8_0)).isInstanceOf(IntegerKernel.class);

        System.setProperty(KernelSet.PROPERTY, "mmx");
        assertThatThrownBy(() -> KernelSet.ofThisHost(true)).hasMessageContainingAll("mmx", "java");
    }
}
