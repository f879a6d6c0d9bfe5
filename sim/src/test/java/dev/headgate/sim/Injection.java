package dev.headgate.sim;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.router.explain.recording.Condition;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** The faults that a {@link Trial} can be given, each with the cause that it should be named for. */
enum Injection {
    NONE(Diagnosis.HEALTHY, ""),
    SLOW_START(Diagnosis.STARTING, ""),
    ROUTER_DRAINED(Diagnosis.SHUTTING_DOWN, "router"),
    WORKER_STOPPED(Diagnosis.SHUTTING_DOWN, "worker"),
    DECODERS_WITHDRAWN(Diagnosis.NOT_SERVING, ""),
    WORKER_KILLED(Diagnosis.WORKER_DOWN, "went down"),
    WORKER_PAUSED(Diagnosis.WORKER_DOWN, "went down"),
    ENGINE_FROZEN(Diagnosis.WORKER_DOWN, "stuck"),
    ROUTER_PAUSED(Diagnosis.ROUTER_STALLED, ""),
    ENGINE_FAILING(Diagnosis.WORKER_ERRORS, ""),
    TRANSFERS_DAMAGED(Diagnosis.TRANSFER_STALLED, ""),
    UPLOADS_STALLED(Diagnosis.INTAKE_FULL, ""),
    PROMPT_FLOOD(Diagnosis.PREFILL_BACKLOG, ""),
    FEW_PAGES(Diagnosis.DECODE_KV_EXHAUSTED, "KV pages"),
    FEW_SLOTS(Diagnosis.DECODE_KV_EXHAUSTED, "--max-running-requests|slot"),
    SHORT_DEADLINES(Diagnosis.DEADLINE_TOO_SHORT, ""),
    TENANT_FLOOD(Diagnosis.TENANT_LIMITED, ""),
    SHORT_TIMEOUTS(Diagnosis.CLIENT_TIMEOUTS, ""),
    /** The router cannot see it, so the honest answer is that it does not know. */
    SLOW_NETWORK(Diagnosis.UNKNOWN, "");

    final Diagnosis truth;

    /** What the summary must say, where several faults have one cause. */
    final Pattern detail;

    Injection(Diagnosis truth, String detail) {
        this.truth = truth;
        this.detail = Pattern.compile(detail);
    }

    boolean suits(boolean relayed) {
        return switch (this) {
            case WORKER_STOPPED, WORKER_PAUSED, TRANSFERS_DAMAGED, FEW_PAGES, SLOW_NETWORK -> !relayed;
            case ENGINE_FAILING -> relayed;
            default -> true;
        };
    }

    /** With a prefill worker, a slow network would rightly be named as a stalled transfer. */
    List<Integer> prefillCounts() {
        return switch (this) {
            case TRANSFERS_DAMAGED -> List.of(1, 2, 3);
            case SLOW_NETWORK -> List.of(0);
            default -> List.of(0, 1, 2, 3);
        };
    }

    /** Before the workers start. */
    void configure(Trial trial) {
        switch (this) {
            case SLOW_START -> trial.spec.loadTime = Duration.ofSeconds(trial.relayed ? 25 : 50);
            case FEW_PAGES -> trial.spec.pages = 24;
            case FEW_SLOTS -> trial.spec.runningRequests = 8;
            default -> {}
        }
    }

    void inject(Trial trial) {
        Cluster cluster = trial.cluster;
        World world = trial.world;
        int decoders = trial.decoders.size();
        switch (this) {
            case NONE, SLOW_START -> {}
            case ROUTER_DRAINED -> {
                var _ = cluster.pools.drain(Duration.ofSeconds(30));
            }
            case WORKER_STOPPED -> restartAfter(trial, SimWorker::stop);
            case DECODERS_WITHDRAWN -> {
                Consumer<URI> withdraw = world.chance(0.5) ? cluster.directory::drain : cluster.directory::remove;
                trial.decoders.forEach(listing -> withdraw.accept(listing.url()));
                trial.onHealing(() -> trial.decoders.forEach(cluster.directory::add));
            }
            case WORKER_KILLED -> {
                if (trial.relayed) {
                    BatchingEngine engine = trial.pick(trial.engines);
                    engine.kill();
                    trial.onHealing(engine::revive);
                } else {
                    restartAfter(trial, worker -> worker.host.kill());
                }
            }
            case WORKER_PAUSED -> trial.pick(cluster.workers).host.pause(trial.untilHealed());
            case ENGINE_FROZEN -> {
                if (trial.relayed) {
                    BatchingEngine engine = trial.pick(trial.engines);
                    engine.hang(true);
                    trial.onHealing(() -> engine.hang(false));
                } else {
                    trial.pick(cluster.workers).freeze(trial.untilHealed());
                }
            }
            case ROUTER_PAUSED -> cluster.router.pause(World.seconds(world.random.nextDouble(4, 14)));
            case ENGINE_FAILING -> {
                BatchingEngine engine = trial.pick(trial.engines);
                engine.failing = true;
                trial.onHealing(() -> engine.failing = false);
            }
            case TRANSFERS_DAMAGED -> {
                cluster.faults.corruptRead = world.random.nextDouble(0.3, 1);
                trial.onHealing(cluster.faults::heal);
            }
            case UPLOADS_STALLED -> {
                cluster.intake = new Condition.Intake(true, 64_000_000, 0);
                var full = new EndReason.Failed(EndReason.Cause.INTAKE_FULL, "", null);
                trial.whileFaulty(
                        0.5, () -> cluster.recorder.record(Outcome.refused("upload", Tenant.DEFAULT, full, 0, null)));
                trial.onHealing(() -> cluster.intake = Condition.Intake.EMPTY);
            }
            case PROMPT_FLOOD ->
                trial.whileFaulty(
                        trial.promptsPerSecond(world.random.nextDouble(2, 4)) / 4,
                        () -> trial.send(8_000, 4, RequestContext.DEFAULT));
            case FEW_PAGES ->
                IntStream.range(0, 16 * decoders)
                        .forEach(_ -> trial.send(300, tokensWithin(trial, 0.5), RequestContext.DEFAULT));
            case FEW_SLOTS ->
                IntStream.range(0, 16 * decoders)
                        .forEach(_ -> trial.send(100, tokensWithin(trial, 0.5), RequestContext.DEFAULT));
            case SHORT_DEADLINES -> {
                var hurried = new RequestContext(Tenant.DEFAULT, Duration.ofSeconds(1), null, Duration.ZERO);
                trial.whileFaulty(1, () -> trial.send((int) (3 * trial.spec.prefillTokensPerSecond), 4, hurried));
            }
            case TENANT_FLOOD -> {
                cluster.allowances.change(Settings.parse(
                                Role.ROUTER,
                                new String[0],
                                Map.of("HEADGATE_TENANTS", "[{name: limited, key: k, request-rate: 5/m}]"))
                        .get(Flags.TENANTS));
                trial.whileFaulty(
                        2, () -> trial.send(100, 20, new RequestContext(Trial.LIMITED, null, null, Duration.ZERO)));
            }
            case SHORT_TIMEOUTS -> {
                Duration timeout = Duration.ofSeconds(world.random.nextInt(3, 7));
                trial.whileFaulty(
                        trial.promptsPerSecond(0.35),
                        () -> trial.send(100, 2_000, RequestContext.DEFAULT)
                                .ifPresent(call -> world.after(timeout, call::hangUp)));
            }
            case SLOW_NETWORK -> {
                cluster.faults.latency = Duration.ofSeconds(2);
                trial.onHealing(() -> cluster.faults.latency = Duration.ofMillis(1));
            }
        }
    }

    /** So many that they take this share of the fault's time. */
    private static int tokensWithin(Trial trial, double share) {
        return (int) (share * trial.untilHealed().toSeconds() / trial.spec.secondsPerStep);
    }

    private static void restartAfter(Trial trial, Consumer<SimWorker> ending) {
        SimWorker worker = trial.pick(trial.cluster.workers);
        ending.accept(worker);
        trial.onHealing(() -> {
            worker.host.kill();
            trial.cluster.restart(worker, worker.spec);
        });
    }
}
