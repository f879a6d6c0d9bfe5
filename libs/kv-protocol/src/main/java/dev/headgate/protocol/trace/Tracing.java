package dev.headgate.protocol.trace;

import dev.headgate.protocol.message.Generation;
import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanBuilder;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.api.trace.TracerProvider;
import io.opentelemetry.api.trace.propagation.W3CTraceContextPropagator;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.propagation.TextMapGetter;
import io.opentelemetry.exporter.otlp.http.trace.OtlpHttpSpanExporter;
import io.opentelemetry.sdk.resources.Resource;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.export.BatchSpanProcessor;
import java.net.URI;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One service's spans. Without a collector nothing is recorded or sent. Any thread may use it. */
public final class Tracing implements AutoCloseable {
    public static final Tracing OFF = new Tracing(TracerProvider.noop().get("headgate"), () -> {});

    /** The W3C header, whose value also travels in each {@link Generation}. */
    public static final String HEADER = "traceparent";

    private static final Duration EXPORT_INTERVAL = Duration.ofSeconds(2);

    private static final TextMapGetter<String> ONLY_HEADER = new TextMapGetter<>() {
        @Override
        public Iterable<String> keys(String value) {
            return List.of(HEADER);
        }

        @Override
        public @Nullable String get(@Nullable String value, String key) {
            return key.equals(HEADER) ? value : null;
        }
    };

    private final Tracer tracer;
    private final Runnable flush;

    private Tracing(Tracer tracer, Runnable flush) {
        this.tracer = tracer;
        this.flush = flush;
    }

    /** Exports over OTLP/HTTP from a bounded queue, so a collector that is slow or gone only loses spans. */
    public static Tracing to(Optional<URI> collector, String role, String version) {
        if (collector.isEmpty()) {
            return OFF;
        }
        SdkTracerProvider provider = SdkTracerProvider.builder()
                .setResource(Resource.getDefault()
                        .merge(Resource.create(Attributes.of(
                                AttributeKey.stringKey("service.name"),
                                "headgate-" + role,
                                AttributeKey.stringKey("service.version"),
                                version))))
                .addSpanProcessor(BatchSpanProcessor.builder(OtlpHttpSpanExporter.builder()
                                .setEndpoint(collector.get().toString())
                                .build())
                        .setScheduleDelay(EXPORT_INTERVAL)
                        .build())
                .build();
        return new Tracing(
                provider.get("headgate"),
                () -> provider.shutdown().join(EXPORT_INTERVAL.toMillis(), TimeUnit.MILLISECONDS));
    }

    /** A service's share of a request, under the span that the generation names, if it names a valid one. */
    public SpanBuilder serving(String name, Generation generation) {
        Context parent =
                W3CTraceContextPropagator.getInstance().extract(Context.root(), generation.traceParent(), ONLY_HEADER);
        return tracer.spanBuilder(name)
                .setParent(parent)
                .setSpanKind(SpanKind.SERVER)
                .setAttribute("headgate.request.id", generation.requestId());
    }

    public SpanBuilder within(Span parent, String name) {
        return tracer.spanBuilder(name).setParent(Context.root().with(parent));
    }

    /** The generation as the next service is to get it. */
    public static Generation under(Span span, Generation generation) {
        Map<String, String> headers = new HashMap<>();
        W3CTraceContextPropagator.getInstance()
                .inject(Context.root().with(span), headers, (_, name, value) -> headers.put(name, value));
        return generation.traced(headers.get(HEADER));
    }

    @Override
    public void close() {
        flush.run();
    }
}
