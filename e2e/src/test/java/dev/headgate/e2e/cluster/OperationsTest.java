package dev.headgate.e2e.cluster;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Cluster.Service;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Logged;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Response;
import dev.headgate.e2e.harness.Signal;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What an operator does to a cluster of services that were started one by one, with keys and a secret. */
class OperationsTest {
    private static final String API_KEY = "key-of-the-client";
    private static final String ADMIN_KEY = "key-of-the-admin";
    private static final String PRIVATE_WORD = "xylophone";
    private static final String DEBUG = "--log-level=debug";
    private static final String POOL = "--max-total-tokens=16384";
    private static final String GENERATED = "headgate_generated_tokens_total";
    private static final String RATE = "headgate_prefill_rate";
    private static final int RATED_TOKENS = 512;
    private static final Request STREAM = Request.chat(List.of(Map.of("role", "user", "content", PRIVATE_WORD)))
            .exactly(1500)
            .streamed(true);

    @TempDir
    private static Path shmFolder;

    @AutoClose
    private static Cluster cluster;

    private static Service router;
    private static Service prefill;
    private static Service decode;
    private static Endpoint client;
    private static Endpoint admin;
    private static Reply.Output expected;
    private static long unusedSeed;

    @BeforeAll
    static void formACluster() {
        cluster = new Cluster(shmFolder);
        prefill = cluster.start("prefill", DEBUG, POOL);
        decode = cluster.start("decode", DEBUG, POOL);
        router = cluster.start(
                        "router",
                        prefill.flag(),
                        decode.flag(),
                        DEBUG,
                        "--api-key=" + API_KEY,
                        "--admin-key=" + ADMIN_KEY)
                .awaitReady();
        client = router.endpoint().withKey(API_KEY);
        admin = router.endpoint().withKey(ADMIN_KEY);
        expected = client.complete(STREAM).output();
        eventually(() -> assertThat(admin.status().decode().kvTransport()).isEqualTo("shm"));
    }

    @AfterEach
    void theFirstWorkersAreReadyAndEmpty() {
        for (Service worker : List.of(prefill, decode)) {
            admin.awaitState(worker, "ready");
            worker.endpoint().assertBecomesEmpty();
        }
        assertThat(decode.endpoint().metric("headgate_prefilled_tokens_total")).isZero();
    }

    @AfterAll
    static void noLogHasAKeyOrAPrompt() {
        assertThat(cluster.services())
                .allSatisfy(service -> assertThat(service.command().output())
                        .isNotEmpty()
                        .doesNotContain(API_KEY, ADMIN_KEY, Cluster.SECRET, PRIVATE_WORD));
    }

    @Test
    void workersAreAddedDrainedRemovedAndStoppedUnderStreams() {
        Service spare = cluster.start("decode").awaitReady();
        Call onFirst = streaming();
        admin.addWorker(spare);
        admin.drainWorker(decode);
        Call onSpare = streaming();
        assertThat(spare.endpoint().metric(GENERATED)).isPositive();
        assertUnchanged(onFirst, 1);
        assertUnchanged(onSpare, 1);

        long generatedByDrained = decode.endpoint().metric(GENERATED);
        Call moved = streaming();
        assertThat(decode.endpoint().metric(GENERATED)).isEqualTo(generatedByDrained);
        admin.addWorker(decode);
        admin.removeWorker(spare);
        assertUnchanged(moved, 2);
        spare.endpoint().assertBecomesEmpty();

        admin.addWorker(spare);
        admin.drainWorker(decode);
        Call lastOfSpare = streaming();
        spare.command().terminate();
        eventually(() -> assertThat(spare.endpoint().get("/health").body()).contains("draining"));
        assertThat(spare.endpoint().get("/q/health/live").status()).isEqualTo(200);
        admin.addWorker(decode);
        assertUnchanged(streaming(), 1);
        assertUnchanged(lastOfSpare, 1);
        spare.command().awaitExit();
        assertThat(spare.command().output()).contains("1 requests under way").doesNotContain(" ERROR ");
        admin.removeWorker(spare);
    }

    @Test
    void withNoWorkerLeftTheRouterSaysSo() {
        Call underWay = streaming();
        Signal.STOP.send(decode.command().process());
        try {
            admin.awaitState(decode, "down");
            Response refusal = client.send(STREAM).response();
            assertThat(refusal.status()).isEqualTo(503);
            assertThat(refusal.error("code")).isEqualTo("no_worker");
            assertThat(router.endpoint().isHealthy()).isFalse();

            assertThat(underWay.errorEvent()).isEqualTo("no_worker");
        } finally {
            Signal.CONT.send(decode.command().process());
        }
        admin.awaitState(decode, "ready");
        assertUnchanged(client.send(STREAM), 1);
    }

    @ParameterizedTest(name = "{0} times the real rate")
    @ValueSource(doubles = {10, 0.1})
    void rateEstimateThatStartsFarOffConverges(double error) {
        eventually(() -> assertAgreesWithAClientsClock(prefill));
        double real = prefill.endpoint().gauge(RATE);
        double initial = error * real;
        Service misled =
                cluster.start("prefill", "--initial-prefill-rate=" + initial).awaitReady();
        assertThat(misled.endpoint().gauge(RATE)).isCloseTo(initial, withinPercentage(1));
        admin.addWorker(misled);
        admin.drainWorker(prefill);
        try {
            eventually(() -> {
                assertAgreesWithAClientsClock(misled);
                assertThat(misled.endpoint().gauge(RATE) / real).isBetween(0.5, 2.0);
            });
            assertThat(misled.endpoint().metric("headgate_prefilled_tokens_total"))
                    .isPositive();
        } finally {
            admin.addWorker(prefill);
            admin.removeWorker(misled);
            misled.command().kill();
        }
    }

    @Test
    void workerWhoseStepFarOutlastsItsPredictionExitsAndItsRequestMoves() {
        // It expects this step of several seconds to take microseconds.
        Service stuck = cluster.start(
                        "prefill",
                        POOL,
                        "--chunked-prefill-size=16384",
                        "--initial-prefill-rate=1000000000",
                        "--watchdog-timeout=1s")
                .awaitReady();
        admin.addWorker(stuck);
        admin.drainWorker(prefill);
        try (var _ = client.send(Request.completion(randomPrompt(unusedSeed++, 16_000)))) {
            eventually(() -> assertThat(admin.status().runningRequests()).isOne());
            long computedBefore = prefill.endpoint().metric("headgate_prefilled_tokens_total");
            admin.addWorker(prefill);

            assertThat(stuck.command().awaitExit()).isOne();
            assertThat(stuck.command().output()).contains("stuck for --watchdog-timeout");
            eventually(() -> assertThat(prefill.endpoint().metric("headgate_prefilled_tokens_total"))
                    .isGreaterThan(computedBefore));
        }
        admin.removeWorker(stuck);
    }

    @Test
    void routerWithAnotherSecretIsRefusedAndSaysWhy() {
        Service stranger = cluster.start("router", prefill.flag(), decode.flag(), "--cluster-secret=another");
        try {
            eventually(() -> assertThat(stranger.command().output())
                    .containsPattern(prefill.endpoint().url() + ".* refused our cluster secret")
                    .containsPattern(decode.endpoint().url() + ".* refused our cluster secret"));
            assertThat(stranger.endpoint().send(STREAM).response().status()).isEqualTo(503);
        } finally {
            stranger.command().kill();
        }
        assertThat(prefill.endpoint().get("/internal/block").status()).isEqualTo(401);
    }

    @Test
    void eachKeyOpensItsOwnRoutesOnly() {
        assertThat(router.endpoint().send(STREAM).response().status()).isEqualTo(401);
        assertThat(router.endpoint()
                        .withKey(Cluster.SECRET)
                        .send(STREAM)
                        .response()
                        .status())
                .isEqualTo(401);
        assertThat(client.delete("/workers?url=" + decode.endpoint().url()).status())
                .isEqualTo(403);
        assertThat(decode.endpoint()
                        .withKey(ADMIN_KEY)
                        .post("/internal/generate", "")
                        .response()
                        .status())
                .isEqualTo(401);
    }

    /** Times uncached prompts, one at a time. A client also waits for the hand-over, and so sees a lower rate. */
    private static void assertAgreesWithAClientsClock(Service worker) {
        double[] rates = DoubleStream.generate(() -> {
                    Request request = Request.completion(randomPrompt(unusedSeed++, RATED_TOKENS))
                            .exactly(1);
                    long startNanos = System.nanoTime();
                    client.complete(request);
                    return RATED_TOKENS * 1e9 / (System.nanoTime() - startNanos);
                })
                .limit(21)
                .sorted()
                .toArray();
        assertThat(worker.endpoint().gauge(RATE) / rates[rates.length / 2]).isBetween(0.8, 3.0);
    }

    /** A stream that decode has begun to generate. */
    private static Call streaming() {
        Call call = client.send(STREAM);
        eventually(() -> assertThat(call.events()).hasSizeGreaterThan(5));
        return call;
    }

    private static void assertUnchanged(Call call, int attempts) {
        assertThat(call.reply().output()).isEqualTo(expected);
        assertThat(Logged.of(call, router.command()).attempts()).isEqualTo(attempts);
    }
}
