package dev.headgate.router;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.trace.Tracing;
import dev.headgate.router.dispatch.Journey;
import dev.headgate.router.dispatch.Outcome;
import dev.headgate.router.dispatch.Terms;
import dev.headgate.router.explain.Flight;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.StatusCode;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Gives each request a span, under its client's if that sent one, and a child for each stage of its timeline. */
final class RequestSpans {
    private record Open(Span span, Instant start) {}

    private final Tracing tracing;

    /** Every request that is started has exactly one outcome, which removes it. */
    private final Map<String, Open> open = new ConcurrentHashMap<>();

    RequestSpans(Tracing tracing) {
        this.tracing = tracing;
    }

    /** Returns the generation as the workers are to get it. */
    Generation start(Generation generation, Terms terms) {
        Instant start = Instant.now().minus(terms.elapsed());
        Span span =
                tracing.serving("request", generation).setStartTimestamp(start).startSpan();
        if (span.isRecording()) {
            open.put(generation.requestId(), new Open(span, start));
        }
        return Tracing.under(span, generation);
    }

    void end(Outcome outcome) {
        Open request = open.remove(outcome.requestId());
        if (request == null) {
            return;
        }
        for (Journey.Step step : outcome.journey().steps()) {
            Instant from = request.start().plusNanos((long) (step.startSeconds() * 1e9));
            Span stage = tracing.within(request.span(), step.stage().code())
                    .setStartTimestamp(from)
                    .startSpan();
            if (step.fault() != null) {
                stage.setStatus(StatusCode.ERROR, step.fault());
            }
            stage.end(from.plusNanos((long) (step.seconds() * 1e9)));
        }
        if (Flight.Result.of(outcome.ending()) == Flight.Result.FAILED) {
            request.span().setStatus(StatusCode.ERROR, outcome.cause());
        }
        request.span()
                .setAttribute("headgate.ending", outcome.cause())
                .setAttribute("headgate.tenant", outcome.tenant())
                .setAttribute("headgate.cached_tokens", outcome.cachedTokens())
                .setAttribute("gen_ai.usage.input_tokens", outcome.promptTokens())
                .setAttribute("gen_ai.usage.output_tokens", outcome.outputTokens())
                .end(request.start().plus(outcome.total()));
    }
}
