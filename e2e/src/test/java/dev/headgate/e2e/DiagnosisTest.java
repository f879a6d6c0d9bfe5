package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Explained;
import dev.headgate.e2e.harness.FaultyProxy;
import dev.headgate.e2e.harness.Logged;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Response;
import dev.headgate.e2e.harness.Signal;
import java.io.IOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.TempDir;

/** Each cause, provoked on the real processes, and named both while it lasts and once it is over. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
@Tag("slow")
class DiagnosisTest {
    private static final String ADMIN_KEY = "admin-key";
    private static final Duration CLIENT_TIMEOUT = Duration.ofMillis(600);
    private static final Duration PAUSE = Duration.ofSeconds(11);
    private static final String PRIVATE_TEXT = "the-clients-own-words";

    @TempDir
    private static Path folder;

    @AutoClose
    private static Cluster cluster;

    @AutoClose
    private static FaultyProxy proxy;

    private static Cluster.Service prefill;
    private static Cluster.Service decode;
    private static Cluster.Service routerService;
    private static Endpoint router;
    private static String[] routerFlags;
    private static long unusedSeed;
    private static long routerStartNanos;

    private final long startNanos = System.nanoTime();

    @BeforeAll
    static void start() throws IOException {
        routerStartNanos = System.nanoTime();
        Path config = Files.writeString(
                folder.resolve("config.yaml"), "tenants: [{name: trial, key: trial-key, request-rate: 1/h}]");
        cluster = new Cluster(folder);
        prefill = cluster.start("prefill", "--max-total-tokens=8192");
        decode = cluster.start("decode", "--max-total-tokens=8192", "--kv-transport=http2");
        proxy = new FaultyProxy(prefill.endpoint());
        routerFlags = new String[] {
            "--prefill=" + proxy.url(),
            decode.flag(),
            "--config=" + config,
            "--admin-key=" + ADMIN_KEY,
            "--state-dir=" + folder.resolve("state")
        };
        startRouter();
    }

    private static void startRouter() {
        routerService = cluster.start("router", routerFlags).awaitReady();
        router = routerService.endpoint().withKey(ADMIN_KEY);
    }

    private static Request fresh(int promptTokens) {
        return Request.completion(randomPrompt(unusedSeed++, promptTokens));
    }

    private static List<Call> send(int count, Supplier<Request> requests) {
        return Stream.generate(requests).limit(count).map(router::send).toList();
    }

    private Explained await(String cause, boolean ongoing) {
        var found = new AtomicReference<Explained>();
        eventually(() -> {
            found.set(Explained.since(startNanos, router));
            assertThat(found.get())
                    .extracting(Explained::cause, Explained::ongoing)
                    .as(found.get()::text)
                    .containsExactly(cause, ongoing);
        });
        return found.get();
    }

    private String afterRecovery(String cause) {
        eventually(() -> assertThat(
                        router.status().runningRequests() + router.status().queuedRequests())
                .isZero());
        router.complete(fresh(40).exactly(4));
        Explained explained = await(cause, false);
        System.out.println(explained.text());
        return explained.text();
    }

    @Test
    @Order(1)
    void anOrdinaryStartAndHealthyLoadAreHealthy() {
        assertThat(Explained.since(routerStartNanos, router).cause()).isEqualTo("healthy");

        for (int round = 0; round < 6; round++) {
            router.completeTogether(List.of(fresh(200).exactly(30), fresh(100).exactly(30)));
        }
        Response last = router.send(Request.chat(List.of(Map.of("role", "user", "content", PRIVATE_TEXT)))
                        .exactly(8))
                .response();

        Explained cluster = Explained.since(routerStartNanos, router);
        assertThat(cluster.cause()).as(cluster::text).isEqualTo("healthy");
        assertThat(cluster.text()).contains("13 requests served");
        Explained request = Explained.request(last.json().required("id").textValue(), router);
        assertThat(request.cause()).isEqualTo("healthy");
        assertThat(Explained.request(last.requestId().substring(0, 8), router).summary())
                .isEqualTo(request.summary());
        assertThat(request.timeline())
                .map(Explained.Stage::stage)
                .containsExactly("intake", "queued", "decode_wait", "prefill_wait", "prefill", "transfer", "decode");
        assertThat(prefill.command().output())
                .containsPattern(
                        "prefill batch steps=1 new_tokens=\\d+ cached_tokens=0 running=\\d+ queued=\\d+ pending_tokens=\\d+ pool_use=\\d+% tokens_per_s=\\d+");
        assertThat(prefill.endpoint().get("/metrics").body())
                .as("without a GPU")
                .doesNotContain("headgate_gpu");
        assertThat(routerService.endpoint().get("/explain").status()).isEqualTo(401);
        assertThat(router.get("/explain?since=soon").error("param")).isEqualTo("since");
        assertThat(router.get("/explain/" + "0".repeat(32)).error("code")).isEqualTo("request_not_found");
    }

    @Test
    @Order(2)
    void hangUpsBehindABacklogAreTheBacklog() {
        List<Call> calls = send(80, () -> fresh(2_000).exactly(2));
        eventually(() -> assertThat(router.gauge("headgate_oldest_wait_seconds{stage=\"queued\"}"))
                .isGreaterThan(2));
        calls.subList(0, 20).forEach(Call::hangUp);
        await("prefill_backlog", true);
        calls.forEach(Call::hangUp);
        assertThat("0123456789abcdef"
                        .chars()
                        .mapToObj(
                                digit -> router.get("/explain/" + (char) digit).body()))
                .anyMatch(body -> body.contains("ambiguous_request_id"));
        assertThat(afterRecovery("prefill_backlog"))
                .contains("hang-ups are a symptom", "More cache will not help", "--ttft-deadline");
        String left = Logged.all(routerService.command()).stream()
                .filter(ending -> ending.line().contains("cause=client_left stage=queued"))
                .findFirst()
                .orElseThrow()
                .id();
        assertThat(Explained.request(left, router).cause()).isEqualTo("prefill_backlog");
    }

    @Test
    @Order(3)
    void longOutputsExhaustDecode() {
        List<Call> calls = send(24, () -> fresh(100).exactly(600));
        await("decode_kv_exhausted", true);
        calls.forEach(Call::reply);

        assertThat(afterRecovery("decode_kv_exhausted"))
                .contains("--max-total-tokens", "More prefill workers will not help");
    }

    @Test
    @Order(4)
    void aStalledHandOverIsNotAWorkerThatIsDown() {
        var released = new CompletableFuture<Boolean>();
        proxy.stallAt("Release", released);
        Call call = router.send(fresh(300).exactly(8));
        try {
            await("transfer_stalled", true);
        } finally {
            released.complete(true);
        }

        assertThat(Explained.request(call.response().requestId(), router).cause())
                .isEqualTo("transfer_stalled");
        assertThat(afterRecovery("transfer_stalled")).contains("for pages that prefill had finished");
    }

    @Test
    @Order(5)
    void aHungWorkerIsNamedAndItsBrokenHandOversAreSymptoms() {
        Signal.STOP.send(prefill.command().process());
        Response moved;
        try {
            moved = router.send(fresh(100).exactly(4)).response();
            await("worker_down", true);
        } finally {
            Signal.CONT.send(prefill.command().process());
        }

        assertThat(afterRecovery("worker_down")).contains("prefill worker " + proxy.url(), "silent for");
        Explained request = Explained.request(moved.requestId(), router);
        assertThat(request.cause()).isEqualTo("worker_down");
        assertThat(request.timeline()).anyMatch(stage -> stage.attempt() == 1 && stage.fault() != null);
    }

    @Test
    @Order(6)
    void aTenantAtItsLimitIsNamed() {
        Endpoint trial = router.withKey("trial-key");
        trial.complete(fresh(10).exactly(1));
        Response refused = trial.send(fresh(10).exactly(1)).response();

        await("tenant_limited", true);
        assertThat(Explained.request(refused.requestId(), router).cause()).isEqualTo("tenant_limited");
        assertThat(afterRecovery("tenant_limited"))
                .contains("trial (tenant_request_rate)", "More workers will not help");
    }

    @Test
    @Order(7)
    void clientsThatAllLeaveAtOneAgeHaveTimedOut() throws IOException, InterruptedException {
        for (int client = 0; client < 5; client++) {
            try (Socket _ = router.write(fresh(10).endless())) {
                Thread.sleep(CLIENT_TIMEOUT);
            }
        }

        await("client_timeouts", true);
        assertThat(afterRecovery("client_timeouts")).contains("5 clients hung up", "left after the same");
    }

    @Test
    @Order(8)
    void promptsThatCannotMeetTheirDeadlineAreNotABacklog() {
        Endpoint hurried = router.withHeader("x-ttft-deadline-ms", "20");
        for (int request = 0; request < 20; request++) {
            assertThat(hurried.send(fresh(7_000).exactly(1)).response().status())
                    .isEqualTo(429);
        }

        assertThat(await("deadline_too_short", true).summary())
                .isEqualTo("The deadline of 20 ms is shorter than one such prompt needs.");
        assertThat(afterRecovery("deadline_too_short"))
                .contains("The server's deadline is 30.0 s, but the client asked for 20 ms", "even on an idle server");
    }

    @Test
    @Order(9)
    void stalledUploadsFillTheIntake() throws IOException {
        List<Socket> uploads = new ArrayList<>();
        byte[] most = new byte[16_000_000];
        try {
            for (int upload = 0; upload < 5; upload++) {
                uploads.add(new Socket(router.url().getHost(), router.url().getPort()));
                uploads.getLast()
                        .getOutputStream()
                        .write(("POST /v1/completions HTTP/1.1\r\nhost: h\r\nauthorization: Bearer " + ADMIN_KEY
                                        + "\r\ncontent-length: 16000001\r\n\r\n")
                                .getBytes(StandardCharsets.UTF_8));
                uploads.getLast().getOutputStream().write(most, 0, upload < 4 ? most.length : most.length / 4);
            }
            assertThat(await("intake_full", true).text())
                    .contains("Intake is full")
                    .containsPattern("held \\d\\d MB");
        } finally {
            for (Socket upload : uploads) {
                upload.close();
            }
        }
        afterRecovery("intake_full");
    }

    @Test
    @Order(10)
    void aRouterThatWasPausedDoesNotBlameItsWorkers() throws InterruptedException {
        Signal.STOP.send(routerService.command().process());
        try {
            Thread.sleep(PAUSE);
        } finally {
            Signal.CONT.send(routerService.command().process());
        }

        eventually(() -> assertThat(router.send(fresh(10).exactly(1)).response().status())
                .isEqualTo(200));
        assertThat(afterRecovery("router_stalled"))
                .containsPattern("The router stalled for about 1\\d\\.\\d s")
                .doesNotContain("went down", "out-of-memory");
    }

    @Test
    @Order(11)
    void withoutItsOnlyDecodeWorkerItIsNotServingUntilThatIsBack() {
        router.removeWorker(decode);
        Response failed = router.send(fresh(10).exactly(1)).response();
        Explained now = Explained.since(System.nanoTime() - 1_000_000, router);

        assertThat(now).extracting(Explained::cause, Explained::ongoing).containsExactly("not_serving", true);
        assertThat(now.advice()).containsExactly("Add one with POST /workers.");
        assertThat(Explained.request(failed.requestId(), router).cause()).isEqualTo("not_serving");
        router.addWorker(decode);
        afterRecovery("not_serving");
    }

    @Test
    @Order(12)
    void anIdleWorkerThatIsToldToStopIsShuttingDown() {
        prefill.command().process().destroy();
        prefill.command().awaitExit();

        assertThat(await("shutting_down", true).text())
                .contains("prefill worker " + proxy.url())
                .doesNotContain("out-of-memory");
    }

    @Test
    @Order(13)
    void theRecordOutlivesAKillAndHoldsNoText() throws IOException {
        String id = Logged.all(routerService.command()).getFirst().id();
        routerService.command().kill();
        routerService.command().awaitExit();
        cluster.start("prefill", prefill.endpoint().portFlag(), "--max-total-tokens=8192");
        startRouter();

        assertThat(explain("--since=1h"))
                .contains("Evidence", "The router ended without being told to stop", "Also in this span");
        assertThat(router.get("/explain?since=1h").json().findValuesAsText("cause"))
                .contains("prefill_backlog", "transfer_stalled", "deadline_too_short", "router_stalled");
        assertThat(explain(id)).startsWith("healthy\n").containsPattern("prefill +[\\d,.]+ ms");
        try (Stream<Path> files = Files.list(folder.resolve("state"))) {
            assertThat(files)
                    .hasSize(4)
                    .allSatisfy(file -> assertThat(file).content().doesNotContain(PRIVATE_TEXT));
        }
    }

    private static String explain(String argument) {
        try (Command command = Command.start(
                "explain", List.of("--url=" + router.url(), argument), Map.of("HEADGATE_ADMIN_KEY", ADMIN_KEY))) {
            assertThat(command.awaitExit()).as(command::output).isZero();
            return command.output();
        }
    }
}
