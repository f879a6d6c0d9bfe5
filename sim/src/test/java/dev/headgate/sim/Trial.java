package dev.headgate.sim;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.Policy;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.WorkerKind;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;

/** A cluster of a random shape under a light load, into which {@link Injection}s put one fault. */
final class Trial {
    static final Tenant LIMITED = new Tenant("limited", 1, 0);
    private static final int MEAN_PROMPT_TOKENS = 2_000;

    final long seed;
    final World world;
    final Cluster cluster;
    final boolean relayed;
    final WorkerSpec spec = WorkerSpec.incident();
    final List<BatchingEngine> engines = new ArrayList<>();
    final List<Listing> decoders = new ArrayList<>();

    /** How many workers compute prompts. */
    final int lanes;

    /** Until when the fault lasts, once there is one. */
    long healNanos;

    private final int prefillWorkers;
    private final int decodeWorkers;
    private final double cancelShare;

    Trial(long seed, boolean relayed, List<Integer> prefillCounts) {
        var random = new SplittableRandom(seed);
        Duration deadline = random.nextBoolean() ? null : Duration.ofSeconds(random.nextInt(15, 60));
        this.cluster = new Cluster(seed, new Policy(Policy.Mode.ENFORCE, deadline, 1024, 256, false));
        this.seed = seed;
        this.world = cluster.world;
        this.relayed = relayed;
        this.prefillWorkers = relayed ? 0 : prefillCounts.get(random.nextInt(prefillCounts.size()));
        this.decodeWorkers = random.nextInt(1, 4);
        this.lanes = prefillWorkers == 0 ? decodeWorkers : prefillWorkers;
        this.cancelShare = random.nextBoolean() ? 0 : random.nextDouble(0.3);
        spec.watched = true;
        spec.chunkTokens = 512 << random.nextInt(3);
        spec.pages = 512 << random.nextInt(2);
        spec.secondsPerStep = random.nextDouble(0.01, 0.04);
        spec.prefillTokensPerSecond = random.nextInt(2_000, 6_000);
        spec.localPrefillTokens = random.nextBoolean() ? 256 : 0;
    }

    void start() {
        var kind = pick(List.of(BatchingEngine.Kind.values()));
        for (int i = 0; i < prefillWorkers + decodeWorkers; i++) {
            var role = i < decodeWorkers ? LoadReport.Role.DECODE : LoadReport.Role.PREFILL;
            Listing listing = relayed
                    ? new Listing(cluster.engines.start(newEngine(kind)), WorkerKind.ENGINE, null, null)
                    : Cluster.listing(cluster.start(URI.create("http://worker-" + i), role, spec).url, role);
            cluster.directory.add(listing);
            if (role == LoadReport.Role.DECODE) {
                decoders.add(listing);
            }
        }
    }

    private BatchingEngine newEngine(BatchingEngine.Kind kind) {
        var engine = new BatchingEngine(world, kind);
        engine.slots = spec.runningRequests;
        engine.chunkTokens = spec.chunkTokens;
        engine.stepSeconds = spec.secondsPerStep;
        engine.tokensPerSecond = spec.prefillTokensPerSecond;
        if (!spec.loadTime.isZero()) {
            engine.kill();
            world.after(spec.loadTime, engine::revive);
        }
        engines.add(engine);
        return engine;
    }

    /** Ordinary clients, some of whom press Stop at a moment of their own. */
    void offerLightLoad() {
        arrive(
                promptsPerSecond(world.random.nextDouble(0.1, 0.35)),
                () -> true,
                () -> send(world.random.nextInt(20, 100), RequestContext.DEFAULT)
                        .ifPresent(call -> {
                            if (world.chance(cancelShare)) {
                                world.after(world.upTo(Duration.ofSeconds(4)), call::hangUp);
                            }
                        }));
    }

    double promptsPerSecond(double shareOfCapacity) {
        return shareOfCapacity * lanes * spec.prefillTokensPerSecond / MEAN_PROMPT_TOKENS;
    }

    void whileFaulty(double perSecond, Runnable arrival) {
        arrive(perSecond, () -> world.now() < healNanos, arrival);
    }

    void onHealing(Runnable repair) {
        world.at(healNanos, repair);
    }

    Duration untilHealed() {
        return Duration.ofNanos(healNanos - world.now());
    }

    private void arrive(double perSecond, BooleanSupplier goesOn, Runnable arrival) {
        world.after(World.seconds(world.random.nextExponential() / perSecond), () -> {
            if (goesOn.getAsBoolean()) {
                arrival.run();
                arrive(perSecond, goesOn, arrival);
            }
        });
    }

    Optional<Call> send(int maxTokens, RequestContext context) {
        return send(world.random.nextInt(100, 2 * MEAN_PROMPT_TOKENS - 100), maxTokens, context);
    }

    /** Empty while no engine has the model, which the API would answer with a 404. */
    Optional<Call> send(int promptTokens, int maxTokens, RequestContext context) {
        if (!relayed) {
            return Optional.of(cluster.send(
                    cluster.limited(cluster.dispatcher), cluster.prompt(promptTokens), maxTokens, context));
        }
        return cluster.models
                .find("big")
                .map(_ -> cluster.relay("big", cluster.text(promptTokens), maxTokens, world.chance(0.8), context));
    }

    <T> T pick(List<T> choices) {
        return choices.get(world.random.nextInt(choices.size()));
    }
}
