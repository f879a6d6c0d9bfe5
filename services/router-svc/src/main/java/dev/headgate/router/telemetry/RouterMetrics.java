package dev.headgate.router.telemetry;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.recording.Flight;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Phase;
import dev.headgate.router.request.Usage;
import dev.headgate.router.tenant.Allowances;
import dev.headgate.router.workers.WorkerStatus;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The router's series. Labels come from enums, the config file and the served models, never from a request. Any thread may call it. */
public final class RouterMetrics {
    private static final Duration[] BUCKETS =
            millis(25, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 20_000, 30_000, 60_000, 120_000);
    private static final Duration[] GAP_BUCKETS = millis(5, 10, 20, 35, 50, 75, 100, 250, 500, 1_000, 5_000);

    private final MeterRegistry registry;
    private final ModelMetrics models;
    private final Meter.MeterProvider<Counter> requests;
    private final Meter.MeterProvider<Counter> endings;
    private final Meter.MeterProvider<Counter> tenantRequests;
    private final Meter.MeterProvider<Counter> tenantPromptTokens;
    private final Meter.MeterProvider<Counter> tenantCachedPromptTokens;
    private final Meter.MeterProvider<Counter> tenantOutputTokens;
    private final Set<String> watchedTenants = ConcurrentHashMap.newKeySet();
    private final Counter promptTokens;
    private final Counter cachedPromptTokens;
    private final Counter outputTokens;
    private final Counter wastedTokens;
    private final Counter wouldRefuse;
    private final Counter failovers;
    private final Timer firstToken;
    private final Timer predictedFirstToken;
    private final Timer tokenGap;
    private final Meter.MeterProvider<Counter> refusals;
    private final Meter.MeterProvider<Counter> aborts;
    private final Timer late;
    private final Timer early;

    public RouterMetrics(MeterRegistry registry) {
        this.registry = registry;
        this.models = new ModelMetrics(registry);
        requests = counter("requests", "Ended requests").withRegistry(registry);
        endings = counter("endings", "Ended requests, by how far they got").withRegistry(registry);
        tenantRequests =
                counter("tenant.requests", "Ended requests of each tenant").withRegistry(registry);
        tenantPromptTokens = counter("tenant.prompt.tokens", "Tokens of each tenant's prompts that got a token")
                .withRegistry(registry);
        tenantCachedPromptTokens = counter("tenant.cached.prompt.tokens", "The part of those that a cache supplied")
                .withRegistry(registry);
        tenantOutputTokens =
                counter("tenant.output.tokens", "Tokens sent to each tenant").withRegistry(registry);
        promptTokens =
                counter("prompt.tokens", "Tokens of prompts that got a token").register(registry);
        cachedPromptTokens = counter("cached.prompt.tokens", "The part of those that a cache supplied")
                .register(registry);
        outputTokens = counter("output.tokens", "Tokens sent to clients").register(registry);
        wastedTokens = counter("wasted.prefill.tokens", "Prompt tokens computed for requests that got no token")
                .register(registry);
        wouldRefuse = counter("would.refuse", "Requests that only --admission observe let in")
                .register(registry);
        failovers = counter("failovers", "Attempts beyond a request's first").register(registry);
        firstToken = timer("time.to.first.token", "From a request's arrival to its first token")
                .register(registry);
        predictedFirstToken = timer(
                        "predicted.time.to.first.token", "What admission predicted, for requests that got a token")
                .register(registry);
        tokenGap = timer("inter.token.latency", "Between two tokens of one request")
                .serviceLevelObjectives(GAP_BUCKETS)
                .register(registry);
        refusals = counter("refusals", "Requests that got a 429, by how far they got")
                .withRegistry(registry);
        aborts = counter("aborts", "Requests whose client left, by how far they got")
                .withRegistry(registry);
        // A counter that appeared with its first count would have no rate for it.
        for (EndReason.Cause cause : EndReason.Cause.values()) {
            requests.withTag("cause", cause.code());
            Stream.of(Outcome.Stage.values()).forEach(stage -> unserved(cause, stage));
        }
        Stream.of(FinishReason.values()).forEach(reason -> requests.withTag("cause", label(reason)));
        String error = "How far a first token came from its prediction";
        late = timer("prediction.error", error).tag("side", "late").register(registry);
        early = timer("prediction.error", error).tag("side", "early").register(registry);
    }

    public void watch(Pools pools, Supplier<List<WorkerStatus>> workers, Recorder recorder) {
        watchBacklog(pools);
        watchFleet(workers);
        pools.watch(models::watch);
        for (Diagnosis cause : Diagnosis.values()) {
            gauge(
                            "diagnosis",
                            "1 for the cause of the trouble that goes on now, or for healthy",
                            () -> recorder.present() == cause ? 1 : 0)
                    .tag("cause", cause.code())
                    .register(registry);
        }
        gauge("queued.requests", "Requests in the router's queue", pools::queuedRequests)
                .register(registry);
        gauge("running.requests", "Requests placed on workers", pools::runningRequests)
                .register(registry);
        gauge("backlog.seconds", "How long a prompt that joined the queue now would wait", pools::backlogSeconds)
                .register(registry);
    }

    /** Call again when there may be new ones. */
    public void watchTenants(Allowances allowances) {
        for (String tenant : allowances.tenants()) {
            if (watchedTenants.add(tenant)) {
                gauge("tenant.active.requests", "Permits that a tenant holds", () -> allowances.activeRequests(tenant))
                        .tag("tenant", tenant)
                        .register(registry);
                count(tenant, Usage.NONE);
            }
        }
    }

    public void watchConnections(Supplier<Number> open, int limit) {
        gauge("connections", "Open connections of clients", open).register(registry);
        gauge("connections.limit", "The value of --max-connections", () -> limit)
                .register(registry);
    }

    private void watchBacklog(Pools pools) {
        gauge(
                        "backlog.requests",
                        "Requests with a prompt that has no token yet",
                        () -> pools.snapshot().backlogRequests())
                .register(registry);
        gauge(
                        "backlog.tokens",
                        "Their prompt tokens that are still to be computed",
                        () -> pools.snapshot().backlogTokens())
                .register(registry);
        gauge(
                        "deadline.seconds",
                        "The median deadline of recent requests",
                        () -> pools.snapshot().deadlineSeconds())
                .register(registry);
        for (Phase phase : Phase.afterIntake()) {
            gauge(
                            "stage.requests",
                            "Requests at a stage",
                            () -> pools.snapshot().requests(phase))
                    .tag("stage", phase.code())
                    .register(registry);
            gauge(
                            "oldest.wait.seconds",
                            "The longest that any request has been at its present stage",
                            () -> pools.oldestSeconds(phase))
                    .tag("stage", phase.code())
                    .register(registry);
        }
        FunctionCounter.builder(
                        "headgate.handover.failures",
                        pools,
                        source -> source.faults().transfers().count())
                .description("KV transfers that broke off, or brought damaged pages")
                .register(registry);
    }

    private void watchFleet(Supplier<List<WorkerStatus>> workers) {
        for (LoadReport.Role role : LoadReport.Role.values()) {
            Function<Predicate<WorkerStatus>, Supplier<Number>> counting = test -> () -> workers.get().stream()
                    .filter(worker -> worker.role() == role && test.test(worker))
                    .count();
            for (LoadReport.State state : LoadReport.State.values()) {
                gauge("workers", "Workers that this router lists", counting.apply(worker -> worker.state() == state))
                        .tags("role", label(role), "state", label(state))
                        .register(registry);
            }
            for (boolean open : List.of(true, false)) {
                gauge("breakers", "Their circuit breakers", counting.apply(worker -> worker.breakerOpen() == open))
                        .tags("role", label(role), "state", open ? "open" : "closed")
                        .register(registry);
            }
        }
    }

    void countTokenGap(long nanos) {
        tokenGap.record(nanos, TimeUnit.NANOSECONDS);
    }

    private Optional<Counter> unserved(EndReason.Cause cause, Outcome.Stage stage) {
        return switch (Flight.Result.of(cause)) {
            case REFUSED -> Optional.of(refusals.withTags("cause", cause.code(), "stage", label(stage)));
            case ABANDONED -> Optional.of(aborts.withTags("cause", cause.code(), "stage", label(stage)));
            case SERVED, FAILED -> Optional.empty();
        };
    }

    /** From the reply, not the outcome, which also has the tokens that were on their way when a stop string matched. */
    public void count(String tenant, Usage usage) {
        tenantPromptTokens.withTag("tenant", tenant).increment(usage.promptTokens());
        tenantCachedPromptTokens.withTag("tenant", tenant).increment(usage.cachedPromptTokens());
        tenantOutputTokens.withTag("tenant", tenant).increment(usage.completionTokens());
        promptTokens.increment(usage.promptTokens());
        cachedPromptTokens.increment(usage.cachedPromptTokens());
        outputTokens.increment(usage.completionTokens());
    }

    public void count(Outcome outcome) {
        if (outcome.reason() instanceof EndReason.Failed failed) {
            unserved(failed.cause(), outcome.stage()).ifPresent(Counter::increment);
        }
        models.count(outcome);
        String cause = outcome.cause();
        requests.withTag("cause", cause).increment();
        endings.withTags("cause", cause, "stage", label(outcome.stage())).increment();
        tenantRequests.withTags("cause", cause, "tenant", outcome.tenant()).increment();
        failovers.increment(Math.max(0, outcome.attempts() - 1));
        if (outcome.wouldRefuse()) {
            wouldRefuse.increment();
        }
        Duration wait = outcome.firstToken();
        if (wait == null) {
            wastedTokens.increment(outcome.gotOutput() ? 0 : outcome.computedTokens());
            return;
        }
        firstToken.record(wait);
        Duration predicted = outcome.predicted();
        if (predicted != null) {
            predictedFirstToken.record(predicted);
            Duration error = wait.minus(predicted);
            (error.isNegative() ? early : late).record(error.abs());
        }
    }

    private static String label(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }

    private static Duration[] millis(long... bounds) {
        return LongStream.of(bounds).mapToObj(Duration::ofMillis).toArray(Duration[]::new);
    }

    static Counter.Builder counter(String name, String description) {
        return Counter.builder("headgate." + name).description(description);
    }

    static Timer.Builder timer(String name, String description) {
        return Timer.builder("headgate." + name).description(description).serviceLevelObjectives(BUCKETS);
    }

    static Gauge.Builder<?> gauge(String name, String description, Supplier<Number> value) {
        return Gauge.builder("headgate." + name, value).description(description);
    }
}
