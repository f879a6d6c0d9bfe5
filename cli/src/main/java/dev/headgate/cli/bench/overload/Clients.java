package dev.headgate.cli.bench.overload;

import dev.headgate.cli.bench.BenchException;
import dev.headgate.cli.bench.Prompts;
import dev.headgate.cli.bench.Server;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;

/** Plays arrivals against a server in an open loop: no client waits for another. */
final class Clients {
    /** The bodies of a run are made before it starts, at three bytes a token. */
    private static final long MAX_TOKENS_PER_RUN = 32_000_000;

    /** @param sendDeadline tell the server the patience, in Headgate's header */
    record Behaviour(Duration patience, boolean retry, boolean sendDeadline) {}

    private final Server server;
    private final Server withSecondKey;
    private final Behaviour behaviour;
    private final Map<String, String> headers;

    /** Not seeded: a seed that is played twice against one server must not meet its own prompts in the cache. */
    private final Prompts prompts = new Prompts(new SplittableRandom());

    Clients(Server server, Optional<String> secondKey, Behaviour behaviour) {
        this.server = server;
        this.withSecondKey = secondKey
                .map(key -> new Server(server.endpoint().withKey(key), server.model(), server.textPrompts()))
                .orElse(server);
        this.behaviour = behaviour;
        this.headers = behaviour.sendDeadline()
                ? Map.of(
                        "x-ttft-deadline-ms", Long.toString(behaviour.patience().toMillis()))
                : Map.of();
    }

    /** One request that waits as long as the endpoint allows. */
    Attempt probe(ClientGroup group, int tokens) throws InterruptedException {
        return new Call(serverFor(group), prompt(tokens), Map.of())
                .make(server.endpoint().timeout(), Optional.empty());
    }

    /** @throws BenchException unless the server computes and serves the prompt */
    double idleSeconds(ClientGroup group, int tokens) throws InterruptedException {
        Attempt attempt = probe(group, tokens);
        String problem = switch (attempt.outcome()) {
            case Attempt.Served(int cached) ->
                cached > Prompts.MAX_CACHED_TOKENS ? cached + " of them came from the server's cache" : "";
            case Attempt.Refused refused -> refused.message();
            case Attempt.Failed failed -> failed.message();
            case Attempt.TimedOut _, Attempt.Aborted _ -> "no token came within --timeout";
        };
        if (!problem.isEmpty()) {
            throw new BenchException("cannot time a prompt of " + tokens + " tokens"
                    + (group == ClientGroup.SECOND_KEY ? " with --second-key: " : ": ") + problem);
        }
        return Seconds.between(attempt.sentNanos(), attempt.firstTokenNanos().orElseThrow());
    }

    static void checkTokenLimit(List<Arrival> arrivals, PrefillCost cost) {
        long tokens = arrivals.stream()
                .mapToLong(arrival -> cost.tokens(arrival.prefillSeconds()))
                .sum();
        if (tokens > MAX_TOKENS_PER_RUN) {
            throw new BenchException("a run would have " + tokens + " prompt tokens, and the limit is "
                    + MAX_TOKENS_PER_RUN + "; lower --load or --duration");
        }
    }

    Run play(List<Arrival> arrivals, PrefillCost cost) throws InterruptedException {
        checkTokenLimit(arrivals, cost);
        List<Callable<ClientResult>> clients = new ArrayList<>();
        for (Arrival arrival : arrivals) {
            Prompt prompt = prompt(cost.tokens(arrival.prefillSeconds()));
            clients.add(
                    () -> new ClientResult(arrival.group(), cost.seconds(prompt.tokens()), attempts(arrival, prompt)));
        }
        // Now, so that no collection of what the bodies left behind falls into a refusal's latency.
        System.gc();
        ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
        try {
            List<Future<ClientResult>> started = new ArrayList<>();
            long startNanos = System.nanoTime();
            for (int index = 0; index < arrivals.size(); index++) {
                Thread.sleep(arrivals.get(index).at().minusNanos(System.nanoTime() - startNanos));
                started.add(threads.submit(clients.get(index)));
            }
            List<ClientResult> results = new ArrayList<>();
            for (Future<ClientResult> client : started) {
                results.add(client.get());
            }
            return new Run(results);
        } catch (ExecutionException e) {
            throw new IllegalStateException(e);
        } finally {
            threads.shutdownNow();
        }
    }

    private List<Attempt> attempts(Arrival arrival, Prompt prompt) throws InterruptedException {
        long startNanos = System.nanoTime();
        Supplier<Optional<Duration>> untilAbort =
                () -> arrival.abortAfter().map(after -> after.minusNanos(System.nanoTime() - startNanos));
        List<Attempt> attempts = new ArrayList<>();
        for (int retries = 0; ; retries++) {
            Attempt attempt =
                    new Call(serverFor(arrival.group()), prompt, headers).make(behaviour.patience(), untilAbort.get());
            attempts.add(attempt);
            if (!behaviour.retry() || !attempt.advice().retry() || retries == RetryAdvice.MAX_RETRIES) {
                return attempts;
            }
            Duration pause = attempt.advice().pause(retries, ThreadLocalRandom.current());
            if (untilAbort.get().filter(left -> left.compareTo(pause) <= 0).isPresent()) {
                return attempts;
            }
            Thread.sleep(pause);
        }
    }

    private Server serverFor(ClientGroup group) {
        return group == ClientGroup.SECOND_KEY ? withSecondKey : server;
    }

    private Prompt prompt(int tokens) {
        return new Prompt(tokens, server.request(prompts.next(tokens), Prompt.OUTPUT_TOKENS));
    }
}
