package dev.headgate.worker.shell;

import dev.headgate.engine.Totals;
import dev.headgate.launch.Launch;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.TierUse;
import dev.headgate.worker.Backend;
import dev.headgate.worker.Worker;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.quarkus.runtime.ShutdownDelayInitiatedEvent;
import io.quarkus.runtime.ShutdownEvent;
import io.quarkus.runtime.StartupEvent;
import jakarta.enterprise.event.Observes;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import java.io.IOException;
import java.util.function.ToDoubleFunction;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.eclipse.microprofile.health.HealthCheck;
import org.eclipse.microprofile.health.HealthCheckResponse;
import org.eclipse.microprofile.health.Liveness;
import org.eclipse.microprofile.health.Readiness;

/** What Quarkus needs to find in both workers. Each service provides the {@link WorkerShell}. */
@Singleton
final class WorkerBeans {
    private static final int RATED_PROMPT_TOKENS = 512;

    @Produces
    @Singleton
    Settings settings() {
        return Launch.settings();
    }

    @Produces
    @Singleton
    @Readiness
    HealthCheck readiness(WorkerShell shell) {
        return () -> HealthCheckResponse.named("engine")
                .status(shell.worker().state() == LoadReport.State.READY)
                .build();
    }

    /** Only a stuck engine is down; one that is busy, loading or draining is alive. */
    @Produces
    @Singleton
    @Liveness
    HealthCheck liveness(WorkerShell shell) {
        return () -> HealthCheckResponse.named("progress")
                .status(shell.worker().state() != LoadReport.State.DOWN)
                .build();
    }

    void addMetrics(@Observes StartupEvent event, WorkerShell shell, MeterRegistry registry) {
        var metrics = new Metrics(shell.worker(), registry);
        metrics.gauge(
                "running.requests",
                "Requests that hold pages",
                backend -> backend.engine().load().runningRequests());
        metrics.gauge(
                "waiting.requests",
                "Requests that wait for pages",
                backend -> backend.engine().load().waitingRequests());
        metrics.gauge(
                "kv.pages.capacity",
                "Pages in the pool",
                backend -> backend.pool().shape().pages());
        metrics.gauge(
                "kv.pages.in.use",
                "Pages held by a request or a room",
                backend -> backend.engine().load().pagesInUse());
        metrics.counter("steps", "Engine steps", Totals::steps);
        metrics.counter("prefilled.tokens", "Prompt tokens computed here", Totals::prefilledTokens);
        metrics.counter("cached.tokens", "Prompt tokens found in the prefix cache", Totals::cachedTokens);
        metrics.counter(
                "generated.tokens", "Output tokens sampled here, lent first tokens aside", Totals::generatedTokens);
        metrics.counter("preemptions", "Sequences that gave up their pages", Totals::preemptions);
        metrics.counter(
                "damaged.pages",
                "Cached blocks of any tier found damaged or gone, and so not used",
                Totals::damagedPages);
        Stream.of(Tier.values()).forEach(metrics::tier);
        Gauge.builder("headgate.prefill.rate", shell.worker(), WorkerBeans::prefillRate)
                .description("Estimated tokens per second for a prompt of " + RATED_PROMPT_TOKENS + " tokens")
                .register(registry);
    }

    private static double prefillRate(Worker worker) {
        Cost cost = worker.report(null).cost();
        return cost == null ? 0 : RATED_PROMPT_TOKENS / cost.prefillSeconds(0, RATED_PROMPT_TOKENS);
    }

    /** Unlike {@link ShutdownEvent}, this comes while the HTTP server still runs. */
    void drain(@Observes ShutdownDelayInitiatedEvent event, WorkerShell shell) {
        shell.drain();
    }

    void stop(@Observes ShutdownEvent event, WorkerShell shell) throws IOException {
        shell.stop();
    }

    private record Metrics(Worker worker, MeterRegistry registry) {
        void gauge(String name, String help, ToLongFunction<Backend> value) {
            Gauge.builder("headgate." + name, worker, read(value))
                    .description(help)
                    .register(registry);
        }

        void counter(String name, String help, ToLongFunction<Totals> value) {
            FunctionCounter.builder(
                            "headgate." + name,
                            worker,
                            read(backend -> value.applyAsLong(backend.engine().totals())))
                    .description(help)
                    .register(registry);
        }

        void tier(Tier tier) {
            if (tier != Tier.PEER) {
                Gauge.builder("headgate.cache.used.bytes", worker, read(tier, TierUse::usedBytes))
                        .description("Bytes that a tier of the cache holds")
                        .tag("tier", tier.label())
                        .register(registry);
                Gauge.builder("headgate.cache.capacity.bytes", worker, read(tier, TierUse::capacityBytes))
                        .description("Bytes that a tier of the cache can hold")
                        .tag("tier", tier.label())
                        .register(registry);
            }
            if (tier != Tier.DEVICE) {
                FunctionCounter.builder("headgate.cache.loaded.tokens", worker, read(tier, TierUse::loadedTokens))
                        .description("Tokens whose KV was read from a tier")
                        .tag("tier", tier.label())
                        .register(registry);
            }
            if (tier == Tier.HOST || tier == Tier.DISK) {
                FunctionCounter.builder("headgate.cache.dropped.blocks", worker, read(tier, TierUse::droppedBlocks))
                        .description("Blocks that were meant for a tier and could not be written")
                        .tag("tier", tier.label())
                        .register(registry);
            }
        }

        private static ToDoubleFunction<Worker> read(Tier tier, ToLongFunction<TierUse> value) {
            return read(backend -> backend.engine().cache().use().stream()
                    .filter(use -> use.tier() == tier)
                    .mapToLong(value)
                    .sum());
        }

        private static ToDoubleFunction<Worker> read(ToLongFunction<Backend> value) {
            return worker -> worker.backend().map(value::applyAsLong).orElse(0L);
        }
    }
}
