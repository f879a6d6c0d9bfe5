package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.runtime.Collectives;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The emulator must notice the mistakes that it is there to catch. */
class EmulatorTest {
    private static final KernelSource MISTAKES = new KernelSource("mistakes.cu", new TreeMap<>());
    private static final Cuda.Grid BLOCK = new Cuda.Grid(1, 1, 1, 64);

    private final Context context = new Context(new EmulatedCuda(false), Collectives.alone());
    private final long stream = context.createStream();
    private final MemorySegment values = context.allocatePinned(64 * Integer.BYTES);

    private boolean reversed(int first) {
        return IntStream.range(0, 64).allMatch(i -> values.getAtIndex(ValueLayout.JAVA_INT, i) == first + 63 - i);
    }

    private void reverse(int first, int withBarrier) {
        values.copyFrom(MemorySegment.ofArray(IntStream.range(first, first + 64).toArray()));
        context.kernel(MISTAKES, "reverse").launch(BLOCK, stream, values.address(), withBarrier);
    }

    @Test
    void aMissingWaitOrBarrierGivesAWrongResult() {
        reverse(100, 1);
        assertThat(reversed(100)).isFalse();
        context.cuda.synchronize(stream);
        assertThat(reversed(100)).isTrue();

        reverse(200, 0);
        context.cuda.synchronize(stream);
        assertThat(reversed(200)).isFalse();
    }

    @Test
    void aDivergentBarrierIsADeadlock() {
        context.kernel(MISTAKES, "diverge").launch(BLOCK, stream);

        assertThatThrownBy(() -> context.cuda.synchronize(stream)).hasMessageContaining("deadlock");
    }

    @Test
    void argumentsAreCounted() {
        context.kernel(MISTAKES, "reverse").launch(BLOCK, stream, values.address());

        assertThatThrownBy(() -> context.cuda.synchronize(stream)).hasMessageContaining("arguments");
    }
}
