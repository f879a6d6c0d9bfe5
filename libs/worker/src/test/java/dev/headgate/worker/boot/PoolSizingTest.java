package dev.headgate.worker.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.launch.StartupException;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class PoolSizingTest {
    private static final long GIB = 1L << 30;

    /** Pages of 1 MiB. */
    private static final CacheLayout LAYOUT =
            new CacheLayout(32, List.of(new CacheLayout.Group("kv", "bfloat16", 4, 1, 8192)), null);

    private static PoolShape shape(int context, long availableBytes, Integer tokens, Double fraction) {
        return new PoolSizing(
                        LAYOUT,
                        context,
                        8,
                        GIB,
                        availableBytes,
                        Optional.ofNullable(tokens),
                        Optional.ofNullable(fraction))
                .shape();
    }

    @Test
    void theDefaultIsAModestShareAndNoMoreThanTheModelCanUse() {
        assertThat(shape(32_768, 11 * GIB, null, null).pages()).isEqualTo(819);
        assertThat(shape(512, 11 * GIB, null, null).pages()).isEqualTo(8 * 16);
        assertThat(shape(32_768, 3 * GIB / 2, null, null).pages()).isEqualTo(64);
    }

    @Test
    void tokensRoundUpToPagesAndWinOverTheFraction() {
        assertThat(shape(512, 8 * GIB, 100, 0.5).pages()).isEqualTo(4);
    }

    @Test
    void theFractionCoversWeightsAndPool() {
        assertThat(shape(512, 8 * GIB, null, 0.5).bytes()).isEqualTo(3 * GIB);
        assertThatThrownBy(() -> shape(512, 8 * GIB, null, 0.1))
                .isInstanceOf(StartupException.class)
                .hasMessageContaining("leaves no memory");
    }

    @Test
    void tooLittleMemoryIsRefusedWithTheNumbers() {
        assertThatThrownBy(() -> shape(512, 2 * GIB, 32_768, null))
                .isInstanceOf(StartupException.class)
                .hasMessageContainingAll(
                        "not enough memory", "weights (1024 MiB)", "32768 tokens (1024 MiB)", "2048 MiB available");
    }
}
