package dev.headgate.worker.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.engine.Engine;
import dev.headgate.engine.Limits;
import dev.headgate.engine.pace.Pace;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.Test;

/** On a clock that only the model's steps advance. */
class WarmUpTest {
    private static final Limits LIMITS = new Limits(100, 1024, 512, 8, 8);

    private long nowNanos;
    private int prompts;

    /** @param stalledPrompts how many of the first prompts each wait 150 ms for the compiler */
    private Pace warmUp(double secondsPerToken, int stalledPrompts) {
        var group = new CacheLayout.Group("kv", "test", 1, 1, 4);
        var shape = new PoolShape(new CacheLayout(32, List.of(group), null), 64, 0);
        var pool = new KvPool(shape, MemorySegment.ofArray(new byte[Math.toIntExact(shape.bytes())]));
        Program model = spans -> {
            int tokens = spans.stream().mapToInt(Span::count).sum();
            boolean stalled = tokens > spans.size() && prompts++ < stalledPrompts;
            nowNanos += (long) (1e9 * ((8 + tokens) * secondsPerToken + (stalled ? 0.15 : 0)));
            return () -> spans.stream()
                    .flatMap(span -> span.picks().stream())
                    .map(_ -> Sample.of(1))
                    .toList();
        };
        return new WarmUp(
                        () -> new Pace(LIMITS.chunkTokens(), 1e9, () -> nowNanos),
                        pace -> new Engine(model, pool, LIMITS, pace, () -> {}),
                        LIMITS)
                .run(_ -> {});
    }

    @Test
    void roundsThatWaitForTheCompilerDoNotSetTheFirstEstimate() {
        assertThat(warmUp(1e-4, 7).cost().prefillSeconds(0, 512)).isBetween(0.04, 0.07);
    }

    @Test
    void aLargeModelRunsOnlyAFewShortPrompts() {
        assertThat(warmUp(0.05, 0).cost().prefillSeconds(0, 512)).isBetween(20.0, 32.0);
        assertThat(prompts).isLessThanOrEqualTo(3);
    }
}
