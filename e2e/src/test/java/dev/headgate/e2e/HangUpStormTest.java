package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Logged;
import dev.headgate.e2e.harness.Poll;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** One tenant's clients keep leaving, at random moments, while another's reads its streams to the end. */
@Tag("slow")
class HangUpStormTest {
    private static final int HANG_UPS = 1000;
    private static final int CLIENTS = 6;
    private static final Duration SHORT_WAIT = Duration.ofMillis(100);
    private static final Request BYSTANDER = Request.completion(randomPrompt(-1, 200))
            .with("seed", 1)
            .with("temperature", 0.8)
            .exactly(200)
            .logprobs(2)
            .streamed(true);

    private volatile long latestFirstTokenNanos = SHORT_WAIT.toNanos();

    @Test
    void hangUpsAtEveryStageFreeEverythingAndDisturbNobody(@TempDir Path folder) throws Exception {
        Path config = Files.writeString(folder.resolve("tenants.yaml"), """
                tenants:
                  - {name: fickle, key: fickle-key, max-concurrent-requests: 64}
                  - {name: bystander, key: bystander-key}
                """);
        try (Stack stack = Stack.serve(
                        Fixture.LLAMA.folder(),
                        "--config=" + config,
                        "--admin-key=admin-key",
                        "--threads=1",
                        "--chunked-prefill-size=64",
                        "--max-running-requests=4",
                        "--ttft-deadline=1h");
                ExecutorService clients = Executors.newFixedThreadPool(CLIENTS)) {
            Endpoint fickle = stack.router().withKey("fickle-key");
            Endpoint bystander = stack.router().withKey("bystander-key");
            Reply.Output expected = bystander.complete(BYSTANDER).output();

            List<Future<Long>> storm = LongStream.range(0, HANG_UPS)
                    .mapToObj(seed -> clients.submit(() -> hangUp(fickle, seed)))
                    .toList();
            do {
                assertThat(bystander.complete(BYSTANDER).output()).isEqualTo(expected);
            } while (!storm.getLast().isDone());
            for (Future<Long> client : storm) {
                client.get();
            }

            stack.assertBecomesIdle();
            stack.assertHandedOver("shm");
            eventually(() -> assertThat(List.of(
                            "headgate_queued_requests",
                            "headgate_running_requests",
                            "headgate_tenant_active_requests{tenant=\"fickle\"}",
                            "headgate_tenant_active_requests{tenant=\"bystander\"}",
                            "headgate_backlog_seconds",
                            "headgate_failovers_total"))
                    .allSatisfy(series ->
                            assertThat(stack.router().gauge(series)).as(series).isZero()));
            eventually(() -> assertEachHasOneLineAndEveryStageWasHit(stack));
            assertThat(stack.command().output()).doesNotContain(" WARN ", " ERROR ", "\tat ", "-key");
        }
    }

    private static void assertEachHasOneLineAndEveryStageWasHit(Stack stack) {
        List<Logged> endings = Logged.all(stack.command()).stream()
                .filter(ending -> ending.field("tenant").equals("fickle"))
                .toList();
        assertThat(endings.size()).isEqualTo(HANG_UPS);
        assertThat(endings).extracting(Logged::id).doesNotHaveDuplicates();
        assertThat(endings).extracting(ending -> ending.field("cause")).containsOnly("client_left");
        assertThat(stack.router().endedRequests("client_left")).isEqualTo(HANG_UPS);
        Map<String, Long> stages = endings.stream().collect(groupingBy(ending -> ending.field("stage"), counting()));
        System.out.println("hang-ups by stage: " + stages);
        assertThat(stages).containsKeys("queued", "reserved", "prefill", "decode");
    }

    /**
     * The request never ends by itself. One client in eight waits for its first token before it starts to count. A
     * quarter of the others leave within the time that this took, so that a machine of any speed sees every stage.
     */
    private long hangUp(Endpoint router, long seed) throws IOException, InterruptedException {
        var random = new SplittableRandom(seed);
        boolean awaitsAToken = random.nextInt(8) == 0;
        Request request = Request.completion(randomPrompt(seed, random.nextInt(1, 400)))
                .endless()
                .streamed(awaitsAToken || random.nextBoolean());
        try (Socket client = router.write(request)) {
            long longestWait = SHORT_WAIT.toNanos();
            if (awaitsAToken) {
                long sent = System.nanoTime();
                client.setSoTimeout((int) Poll.PATIENCE.toMillis());
                assertThat(client.getInputStream().readNBytes(12)).asString().isEqualTo("HTTP/1.1 200");
                latestFirstTokenNanos = System.nanoTime() - sent;
            } else if (random.nextInt(4) == 0) {
                longestWait = latestFirstTokenNanos;
            }
            Thread.sleep(Duration.ofNanos(random.nextLong(longestWait)));
        }
        return seed;
    }
}
