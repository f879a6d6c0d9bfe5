package dev.headgate.router.telemetry;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestTrace;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class OutcomesTest {
    private static final Outcome SERVED = new Outcome(
            "r1",
            "search",
            new EndReason.Finished(FinishReason.STOP),
            Outcome.Stage.DECODE,
            100,
            16,
            84,
            7,
            3,
            Duration.ofMillis(400),
            true,
            Duration.ofMillis(650),
            Duration.ofMillis(900),
            RequestTrace.NONE,
            null);
    private static final Outcome LEFT = new Outcome(
            "r2",
            "default",
            new EndReason.Failed(EndReason.Cause.CLIENT_LEFT, "", null),
            Outcome.Stage.PREFILL,
            100,
            0,
            64,
            0,
            1,
            null,
            false,
            null,
            Duration.ofMillis(20),
            RequestTrace.NONE,
            null);

    @Test
    void anEndingIsOneLine() {
        assertThat(OutcomeLog.line(SERVED))
                .isEqualTo("request r1 cause=stop stage=decode tenant=search prompt=100 cached=16 output=7 attempts=3"
                        + " predicted_ms=400 first_token_ms=650 total_ms=900 would_refuse=true");
        assertThat(OutcomeLog.line(LEFT)).endsWith("attempts=1 predicted_ms=- first_token_ms=- total_ms=20");
    }

    @Test
    void endingsAreCounted() {
        var registry = new SimpleMeterRegistry();
        var metrics = new RouterMetrics(registry);

        metrics.count(SERVED);
        metrics.count(LEFT);

        assertThat(registry.counter("headgate.endings", "cause", "client_left", "stage", "prefill")
                        .count())
                .isOne();
        assertThat(registry.counter("headgate.wasted.prefill.tokens").count()).isEqualTo(64);
        assertThat(registry.counter("headgate.failovers").count()).isEqualTo(2);
        assertThat(registry.counter("headgate.would.refuse").count()).isOne();
        assertThat(registry.timer("headgate.prediction.error", "side", "late").totalTime(TimeUnit.MILLISECONDS))
                .isEqualTo(250);
        assertThat(registry.timer("headgate.prediction.error", "side", "early").count())
                .isZero();
    }
}
