package dev.headgate.sim;

import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/** Clients like the incident's: distinct prompts of 8K to 30K tokens, 4 output tokens, and a patience of 60 s. */
final class Load {
    static final Duration PATIENCE = Duration.ofSeconds(60);
    private static final double TOKENS_PER_SECOND = WorkerSpec.incident().prefillTokensPerSecond;
    private static final int SHORTEST = 8_000;
    private static final int LONGEST = 30_000;

    final List<Call> calls = new ArrayList<>();
    private final Cluster cluster;
    private final RequestContext terms;
    private List<Dispatcher> routers;
    private Function<Integer, Call> sender = this::toOwnWorkers;

    Load(Cluster cluster, Tenant tenant) {
        this.cluster = cluster;
        this.routers = cluster.routers;
        this.terms = new RequestContext(tenant, null, null, Duration.ZERO);
    }

    Load through(Dispatcher router) {
        routers = List.of(router);
        return this;
    }

    Load toEngines(String model, boolean streamed) {
        sender = tokens -> cluster.relay(model, cluster.text(tokens), 4, streamed, terms);
        return this;
    }

    Load burst(int prompts) {
        IntStream.range(0, prompts).forEach(_ -> send());
        return this;
    }

    /** Poisson arrivals at a multiple of one prefill worker's capacity. */
    Load sustain(double multiple, Duration duration) {
        double meanGap = (SHORTEST + LONGEST) / 2.0 / TOKENS_PER_SECOND / multiple;
        World world = cluster.world;
        for (double at = 0; (at += meanGap * world.random.nextExponential()) < duration.toSeconds(); ) {
            world.after(World.seconds(at), this::send);
        }
        return this;
    }

    private void send() {
        calls.add(sender.apply(cluster.world.random.nextInt(SHORTEST, LONGEST)).waitingAtMost(PATIENCE));
    }

    private Call toOwnWorkers(int tokens) {
        int[] prompt = cluster.prompt(tokens);
        Dispatcher router = routers.get(routers.size() == 1 ? 0 : cluster.world.random.nextInt(routers.size()));
        return cluster.send(router, prompt, 4, terms);
    }

    /** The idle prefill seconds of the served requests, over the time until the last response. */
    double goodput() {
        long end = calls.stream()
                .mapToLong(call -> call.sentNanos + call.outcome.total().toNanos())
                .max()
                .orElseThrow();
        return servedTokens() / TOKENS_PER_SECOND / ((end - calls.getFirst().sentNanos) / 1e9);
    }

    double servedTokens() {
        return calls.stream()
                .filter(Call::served)
                .mapToInt(call -> call.outcome.promptTokens())
                .sum();
    }

    static double share(List<Call> calls, Predicate<Call> condition) {
        return calls.stream().filter(condition).count() / (double) calls.size();
    }
}
