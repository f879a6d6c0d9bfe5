package dev.headgate.router.telemetry;

import dev.headgate.protocol.trace.Tracing;
import dev.headgate.router.explain.recording.Flight;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestTrace;
import dev.headgate.router.request.Seconds;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.StatusCode;
import java.time.Instant;
import java.util.OptionalInt;
import java.util.function.Consumer;

/** Gives each request a span, under its client's if that sent one, with a child for each stage of its trace. */
public record TracedGenerator(Generator cluster, Tracing tracing) implements Generator {
    @Override
    public Handle start(GenerationRequest request, Consumer<Event> listener) {
        Instant start = Instant.now().minus(request.context().elapsed());
        Span span = tracing.serving("request", request.prompts().getFirst())
                .setStartTimestamp(start)
                .startSpan();

        return cluster.start(request.withPrompts(prompt -> Tracing.under(span, prompt)), event -> {
            if (event instanceof Ended(Outcome outcome) && span.isRecording()) {
                end(span, start, outcome);
            }
            listener.accept(event);
        });
    }

    @Override
    public OptionalInt maxSequenceTokens() {
        return cluster.maxSequenceTokens();
    }

    private void end(Span span, Instant start, Outcome outcome) {
        for (RequestTrace.Step step : outcome.trace().steps()) {
            Instant from = start.plus(Seconds.toDuration(step.startSeconds()));
            Span stage = tracing.within(span, step.stage().code())
                    .setStartTimestamp(from)
                    .startSpan();
            if (step.fault() != null) {
                stage.setStatus(StatusCode.ERROR, step.fault());
            }
            stage.end(from.plus(Seconds.toDuration(step.seconds())));
        }
        if (Flight.Result.of(outcome.reason()) == Flight.Result.FAILED) {
            span.setStatus(StatusCode.ERROR, outcome.cause());
        }
        span.setAttribute("headgate.ending", outcome.cause())
                .setAttribute("headgate.tenant", outcome.tenant())
                .setAttribute("gen_ai.request.model", String.valueOf(outcome.model()))
                .setAttribute("headgate.cached_tokens", outcome.cachedTokens())
                .setAttribute("gen_ai.usage.input_tokens", outcome.promptTokens())
                .setAttribute("gen_ai.usage.output_tokens", outcome.outputTokens())
                .end(start.plus(outcome.total()));
    }
}
