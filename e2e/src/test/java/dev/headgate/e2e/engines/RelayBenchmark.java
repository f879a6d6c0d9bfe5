package dev.headgate.e2e.engines;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** What a router adds to a fake that takes no time. {@code scripts/relay-bench} runs it, with the routers' names. */
public final class RelayBenchmark {
    private static final int ROUNDS = Integer.getInteger("rounds", 15);
    private static final int WARM_UP_ROUNDS = 10;
    private static final int REQUESTS = 400;
    private static final int STREAMS = 16;
    private static final int STREAM_TOKENS = 256;
    private static final int PROMPT_WORDS = 200;

    /** Long enough that a router meets tokens one by one, as it does from an engine, and not several in one read. */
    private static final Duration TOKEN_TIME = Duration.ofMillis(3);

    private static final class Target {
        final String name;
        final URI url;
        /** Null for the bare fake. */
        final Router router;

        final List<Long> firstTokenNanos = new ArrayList<>();
        Duration relayTime = Duration.ZERO;

        Target(String name, URI url, Router router) {
            this.name = name;
            this.url = url.resolve("/v1/chat/completions");
            this.router = router;
        }

        Duration cpuTime() {
            return router == null
                    ? Duration.ZERO
                    : router.command().process().info().totalCpuDuration().orElseThrow();
        }

        double firstTokenMillis(double quantile) {
            Collections.sort(firstTokenNanos);
            return firstTokenNanos.get((int) (quantile * firstTokenNanos.size())) / 1e6;
        }
    }

    private RelayBenchmark() {}

    public static void main(String[] names) {
        List<Target> targets = new ArrayList<>();
        try (Fleet fleet = Fleet.start(Fleet.Kind.SGLANG)) {
            FakeEngine<?> fake = fleet.engines().getFirst();
            targets.add(new Target("no router", fake.url(), null));
            for (String name : names) {
                Router router = switch (name) {
                    case "headgate" -> Router.headgate(fleet);
                    case "smg" -> Router.smg(fleet);
                    default -> throw new IllegalArgumentException("the routers are headgate and smg, not " + name);
                };
                targets.add(new Target(name, router.endpoint().url(), router));
            }
            for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
                for (int turn = 0; turn < targets.size(); turn++) {
                    measure(fake, targets.get(Math.floorMod(round + turn, targets.size())), round >= 0);
                }
            }
            assertThat(fake.violations()).isEmpty();
            report(targets);
        } finally {
            targets.stream().filter(target -> target.router != null).forEach(target -> target.router.close());
        }
    }

    private static void measure(FakeEngine<?> fake, Target target, boolean counts) {
        fake.outputTokenTime(Duration.ZERO);
        List<Long> firstTokenNanos = IntStream.range(0, REQUESTS)
                .mapToObj(i -> chat(target.url, i, 2))
                .toList();

        fake.outputTokenTime(TOKEN_TIME);
        Duration before = target.cpuTime();
        assertThat(together(STREAMS, i -> chat(target.url, i, STREAM_TOKENS)).toArray())
                .hasSize(STREAMS);
        if (counts) {
            target.relayTime = target.relayTime.plus(target.cpuTime().minus(before));
            target.firstTokenNanos.addAll(firstTokenNanos);
        }
    }

    static LongStream together(int count, IntToLongFunction call) {
        return IntStream.range(0, count)
                .mapToObj(i -> CompletableFuture.supplyAsync(() -> call.applyAsLong(i), Thread::startVirtualThread))
                .toList()
                .stream()
                .mapToLong(CompletableFuture::join);
    }

    /** This client hands nothing between threads. */
    static HttpURLConnection connect(URI url) throws IOException {
        var connection = (HttpURLConnection) url.toURL().openConnection(Proxy.NO_PROXY);
        connection.setRequestProperty("content-type", "application/json");
        connection.setReadTimeout(60_000);
        connection.setDoOutput(true);
        return connection;
    }

    /** Returns when it began to send. */
    static long send(HttpURLConnection connection, int variant, int tokens) throws IOException {
        byte[] body = Wire.json(
                        "{model:%s, messages:[{role:'user', content:%s}], max_tokens:%s, ignore_eos:true, stream:true}",
                        FakeEngine.MODEL, variant + " word".repeat(PROMPT_WORDS - 1), tokens)
                .toString()
                .getBytes(UTF_8);
        long startNanos = System.nanoTime();
        connection.getOutputStream().write(body);
        return startNanos;
    }

    /** Reads a whole stream, and returns how long its first token took. */
    static long chat(URI url, int variant, int tokens) {
        try {
            HttpURLConnection connection = connect(url);
            long startNanos = send(connection, variant, tokens);
            long firstTokenNanos = 0;
            int received = 0;
            try (var lines = new BufferedReader(new InputStreamReader(connection.getInputStream(), UTF_8))) {
                for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                    if (line.contains("\" w1") && received++ == 0) {
                        firstTokenNanos = System.nanoTime() - startNanos;
                    }
                }
            }
            assertThat(received).as("chunks with a token from %s", url).isEqualTo(tokens);
            return firstTokenNanos;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static void report(List<Target> targets) {
        Target bare = targets.getFirst();
        System.out.printf(
                "%nFirst token of %d chats of %d words, one at a time: median %.3f ms and p99 %.3f ms with no router%n",
                ROUNDS * REQUESTS, PROMPT_WORDS, bare.firstTokenMillis(0.5), bare.firstTokenMillis(0.99));
        int tokens = ROUNDS * STREAMS * STREAM_TOKENS;
        System.out.printf("CPU time over %d tokens, in %d streams at once%n%n", tokens, STREAMS);
        System.out.printf(
                "%-10s %16s %14s %15s %9s%n", "Router", "Added, median", "Added, p99", "CPU per token", "Ratio");
        for (Target target : targets.subList(1, targets.size())) {
            System.out.printf(
                    "%-10s %13.3f ms %11.3f ms %12.1f us %9.2f%n",
                    target.name,
                    target.firstTokenMillis(0.5) - bare.firstTokenMillis(0.5),
                    target.firstTokenMillis(0.99) - bare.firstTokenMillis(0.99),
                    target.relayTime.toNanos() / 1e3 / tokens,
                    (double) target.relayTime.toNanos()
                            / targets.getLast().relayTime.toNanos());
        }
    }
}
