package dev.headgate.e2e.engines;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** The native router beside the JVM's, in turns, each newly started in front of a fake engine. {@code scripts/native-bench} runs it. */
public final class NativeBenchmark {
    private static final int ROUNDS = Integer.getInteger("rounds", 3);
    private static final int STREAMS = 200;
    private static final int BURST = 20;
    private static final String CHAT = "/v1/chat/completions";

    private final FakeEngine<?> fake;
    private final List<String> flags;
    private final Map<String, Map<String, List<Double>>> results = new LinkedHashMap<>();

    private NativeBenchmark(Fleet fleet) {
        this.fake = fleet.engines().getFirst();
        this.flags = fleet.flags();
    }

    public static void main(String[] nativeFolder) throws Exception {
        try (Fleet fleet = Fleet.start(Fleet.Kind.SGLANG)) {
            var benchmark = new NativeBenchmark(fleet);
            // So that neither router pays for this process's own compiling.
            benchmark.firstTokenMillis(benchmark.fake.url(), 3000);
            for (int round = 0; round < ROUNDS; round++) {
                for (String folder : List.of(nativeFolder[0], "")) {
                    benchmark.measure(folder);
                }
            }
            System.out.printf("%nMedians of %d starts%n%-52s %9s %9s%n", ROUNDS, "", "Native", "JVM");
            benchmark.results.forEach((what, byKind) -> System.out.printf(
                    "%-52s %9.2f %9.2f%n", what, median(byKind.get(nativeFolder[0])), median(byKind.get(""))));
        }
    }

    private void measure(String folder) throws Exception {
        fake.outputTokenTime(Duration.ZERO);
        long startNanos = System.nanoTime();
        try (Router router = start(folder)) {
            URI url = router.endpoint().url();
            add(folder, "Ready, s", (System.nanoTime() - startNanos) / 1e9);
            add(folder, "Resident when idle, MB", megabytes(router, "VmRSS"));
            double direct = firstTokenMillis(fake.url(), 400);
            add(folder, "Added to the first token, first 100, median ms", firstTokenMillis(url, 100) - direct);
            firstTokenMillis(url, 5000);
            add(folder, "Added to the first token, warm, median ms", firstTokenMillis(url, 1000) - direct);

            relay(url, 16, 2000);
            long relayedFrom = System.nanoTime();
            relay(url, 16, 2000);
            add(
                    folder,
                    "Thousands of tokens a second, 16 streams",
                    16 * 2000 * 1e6 / (System.nanoTime() - relayedFrom));

            fake.outputTokenTime(Duration.ofMillis(30));
            CompletableFuture<Void> streams =
                    CompletableFuture.runAsync(() -> relay(url, STREAMS, 200), Thread::startVirtualThread);
            int open = 0;
            for (; !streams.isDone(); Thread.sleep(50)) {
                open = Math.max(open, fake.running());
            }
            streams.join();
            add(folder, "Most streams open", open);
            add(folder, "Most resident, MB", megabytes(router, "VmHWM"));
        }
        try (Router router = start(folder)) {
            long slowest = RelayBenchmark.together(
                            BURST, i -> refusalNanos(router.endpoint().url(), i))
                    .max()
                    .orElseThrow();
            add(folder, "Slowest refusal in a first burst of " + BURST + ", ms", slowest / 1e6);
        }
    }

    private Router start(String folder) throws InterruptedException {
        Endpoint endpoint = Endpoint.free();
        List<String> arguments = new ArrayList<>(flags);
        arguments.addAll(List.of(endpoint.portFlag(), "--max-queued-requests=" + STREAMS));
        Command command = Command.start("router", arguments, Map.of("HEADGATE_NATIVE_DIR", folder));
        for (int tries = 0; !endpoint.isHealthy(); tries++) {
            assertThat(command.isAlive() && tries < 6000).as(command::output).isTrue();
            Thread.sleep(10);
        }
        return new Router(command, endpoint);
    }

    private double firstTokenMillis(URI server, int requests) {
        return median(IntStream.range(0, requests)
                .mapToObj(i -> RelayBenchmark.chat(server.resolve(CHAT), i, 2) / 1e6)
                .toList());
    }

    private static void relay(URI server, int streams, int tokens) {
        assertThat(RelayBenchmark.together(streams, i -> RelayBenchmark.chat(server.resolve(CHAT), i, tokens))
                        .toArray())
                .hasSize(streams);
    }

    /** Its deadline is too short for any prompt. Zero if it was admitted all the same. */
    private static long refusalNanos(URI server, int variant) {
        try {
            HttpURLConnection connection = RelayBenchmark.connect(server.resolve(CHAT));
            connection.setRequestProperty("x-ttft-deadline-ms", "1");
            long startNanos = RelayBenchmark.send(connection, variant, 1);
            return connection.getResponseCode() == 429 ? System.nanoTime() - startNanos : 0;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static double megabytes(Router router, String field) throws IOException {
        return Files.readAllLines(Path.of("/proc/" + router.command().process().pid() + "/status")).stream()
                .filter(line -> line.startsWith(field))
                .mapToDouble(line -> Long.parseLong(line.replaceAll("\\D", "")) * 1024 / 1e6)
                .sum();
    }

    private void add(String folder, String what, double value) {
        results.computeIfAbsent(what, _ -> new LinkedHashMap<>())
                .computeIfAbsent(folder, _ -> new ArrayList<>())
                .add(value);
    }

    private static double median(List<Double> values) {
        return values.stream().sorted().toList().get(values.size() / 2);
    }
}
