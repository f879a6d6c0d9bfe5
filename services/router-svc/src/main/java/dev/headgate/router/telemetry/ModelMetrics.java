package dev.headgate.router.telemetry;

import static dev.headgate.router.telemetry.RouterMetrics.counter;
import static dev.headgate.router.telemetry.RouterMetrics.gauge;
import static dev.headgate.router.telemetry.RouterMetrics.timer;

import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.generation.Pool;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.workers.WorkerStatus;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The series that have a {@code model} label. Those without one cover all models. */
final class ModelMetrics {
    private static final String MODEL = "model";

    private final MeterRegistry registry;
    private final Meter.MeterProvider<Counter> requests;
    private final Meter.MeterProvider<Counter> outputTokens;
    private final Meter.MeterProvider<Timer> firstToken;

    ModelMetrics(MeterRegistry registry) {
        this.registry = registry;
        this.requests =
                counter("model.requests", "Ended requests of each model").withRegistry(registry);
        this.outputTokens =
                counter("model.output.tokens", "Tokens generated for those").withRegistry(registry);
        this.firstToken = timer("model.time.to.first.token", "From their arrival to their first token")
                .withRegistry(registry);
    }

    void watch(Pool pool) {
        Dispatcher dispatcher = pool.dispatcher();
        Supplier<Number> ready = () ->
                pool.fleet().snapshot().stream().filter(WorkerStatus::ready).count();
        Stream.of(
                        gauge(
                                "model.backlog.seconds",
                                "How long a new prompt for a model would wait",
                                dispatcher::backlogSeconds),
                        gauge("model.queued.requests", "Requests in its queue", dispatcher::queuedRequests),
                        gauge("model.running.requests", "Requests placed on its workers", dispatcher::runningRequests),
                        gauge("model.ready.workers", "Its workers that are ready", ready))
                .forEach(gauge -> gauge.tag(MODEL, pool.model()).register(registry));
        // A counter that appeared with its first count would have no rate for it.
        Stream.of("stop", "length", EndReason.Cause.OVERLOADED.code())
                .forEach(cause -> requests.withTags("cause", cause, MODEL, pool.model()));
        outputTokens.withTag(MODEL, pool.model());
        firstToken.withTag(MODEL, pool.model());
    }

    void count(Outcome outcome) {
        String model = outcome.model();
        if (model != null) {
            requests.withTags("cause", outcome.cause(), MODEL, model).increment();
            outputTokens.withTag(MODEL, model).increment(outcome.outputTokens());
            if (outcome.firstToken() != null) {
                firstToken.withTag(MODEL, model).record(outcome.firstToken());
            }
        }
    }
}
