package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.readHead;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.router.api.ApiServer.Answer;
import dev.headgate.router.api.ScriptedGenerator.Run;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Tenant;
import java.io.IOException;
import java.net.Socket;
import java.net.http.HttpRequest.BodyPublishers;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Keys and limits as a client meets them. Each request has three prompt tokens, and by default gets one. */
class TenantsTest {
    @RegisterExtension
    final ApiServer api = new ApiServer();

    private void limit(String fields) throws Exception {
        api.restartWithKeys("api-key", "[{name: a, keys: [a1, a2], " + fields + "}, {name: b, key: b1}]");
    }

    private Answer as(String key) throws Exception {
        return api.completeWithHeader("authorization", "Bearer " + key);
    }

    private Socket open(String key, String fields) throws IOException {
        String body = "{'prompt': [5, 6, 7], " + fields + "}";
        return api.postRaw("Authorization: Bearer " + key + "\r\nContent-Length: " + body.length(), body);
    }

    private void awaitNoPermit() throws InterruptedException {
        for (int i = 0; i < 3000 && api.allowances.activeRequests("a") > 0; i++) {
            Thread.sleep(10);
        }
        assertThat(api.allowances.activeRequests("a")).isZero();
    }

    private void assertRefused(String code, long minMillis, long maxMillis) throws Exception {
        Answer answer = as("a1");
        assertThat(answer.assertError(429, code, null)).startsWith("Tenant a is at its limit");
        long millis = Long.parseLong(answer.header("retry-after-ms"));
        assertThat(millis).isBetween(minMillis, maxMillis);
        assertThat(answer.header("retry-after")).isEqualTo(Long.toString(Math.ceilDiv(millis, 1000)));
        assertThat(api.tenantRefusals.getLast())
                .extracting(Outcome::requestId, Outcome::tenant, Outcome::cause, Outcome::promptTokens)
                .containsExactly(answer.header("x-request-id"), "a", code, 3);
    }

    @ParameterizedTest
    @CsvSource({"Bearer a1, a, 2.5, 3", "bearer  a2, a, 2.5, 3", "Bearer b1, b, 1, 0", "Bearer api-key, default, 1, 0"})
    void aKeyNamesItsTenant(String header, String name, double weight, int priority) throws Exception {
        limit("weight: 2.5, priority: 3");

        assertThat(api.completeWithHeader("authorization", header).status()).isEqualTo(200);

        assertThat(api.generator.nextRun().context.tenant()).isEqualTo(new Tenant(name, weight, priority));
    }

    @Test
    void aTenantIsInItsConfiguredCacheGroup() throws Exception {
        limit("cache-group: b");

        as("a1");

        assertThat(api.generator.nextRun().context.tenant().cacheGroup()).isEqualTo("b");
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "Bearer", "Bearer A1", "Bearer a11", "Basic a1", "a1"})
    void anyOtherHeaderIsA401(String header) throws Exception {
        limit("weight: 1");

        Answer answer = api.completeWithHeader("authorization", header);

        assertThat(answer.assertError(401, "invalid_api_key", null)).doesNotContainIgnoringCase("a1");
        assertThat(answer.header("www-authenticate")).isEqualTo("Bearer");
        assertThat(api.generator.started).isEmpty();
    }

    @Test
    void the401DoesNotWaitForTheBody() throws Exception {
        limit("weight: 1");

        try (Socket socket = api.postRaw("Content-Length: 1000", "")) {
            assertThat(readHead(socket)).startsWith("HTTP/1.1 401");
        }
    }

    @ParameterizedTest
    @CsvSource({"true, 0", "true, 2", "false, 0", "false, 2"})
    void aFullBulkheadRefusesOnlyItsTenantAndAHangUpFreesAPlace(boolean stream, int tokensSoFar) throws Exception {
        limit("max-concurrent-requests: 2");
        api.generator.answerByHand();
        try (Socket _ = open("a1", "'stream': true")) {
            api.generator.nextRun();
            Run leaving;
            try (Socket _ = open("a2", "'stream': " + stream)) {
                leaving = api.generator.nextRun();
                for (int i = 0; i < tokensSoFar; i++) {
                    leaving.emit(72);
                }
                api.generator.answerWith(72);

                for (int i = 0; i < 3; i++) {
                    assertRefused("tenant_concurrency", 1000, 1250);
                }
                assertThat(api.allowances.activeRequests("a")).isEqualTo(2);
                assertThat(as("b1").status()).isEqualTo(200);
            }

            assertThat(leaving.awaitStop()).isEqualTo(EndReason.Cause.CLIENT_LEFT);
            for (int i = 0; i < 3000 && api.allowances.activeRequests("a") > 1; i++) {
                Thread.sleep(10);
            }
            assertThat(as("a1").status()).isEqualTo(200);
        }
        awaitNoPermit();
    }

    @Test
    void everyKindOfEndingReturnsThePermitOnce() throws Exception {
        limit("max-concurrent-requests: 1");
        api.generator.script = run -> run.fail(new EndReason.Failed(EndReason.Cause.NO_WORKER, "None.", null));
        as("a1").assertError(503, "no_worker", null);

        api.generator.started.clear();
        api.generator.script = run -> run.emit(ApiServer.encode("x")[0]);
        try (Socket socket = open("a1", "'stop': 'x'")) {
            assertThat(readHead(socket)).startsWith("HTTP/1.1 200");
        }
        Run stopped = api.generator.nextRun();
        assertThat(stopped.stopped.get(30, SECONDS)).isEqualTo(ScriptedGenerator.FINISHED_EARLY);
        assertThat(api.allowances.activeRequests("a")).isZero();
        stopped.finish(FinishReason.LENGTH);

        api.generator.answerWith(72);
        assertThat(as("a1").status()).isEqualTo(200);
        assertThat(api.allowances.activeRequests("a")).isZero();
    }

    @Test
    void theRequestRateRefusesUntilTheNextWindowAndUsesUpNothingElse() throws Exception {
        limit("request-rate: 2/h, max-concurrent-requests: 1, token-rate: 11/h");

        assertThat(as("a1").status()).isEqualTo(200);
        assertThat(as("a2").status()).isEqualTo(200);

        assertRefused("tenant_request_rate", 3_300_000, 3_601_001);
        assertRefused("tenant_request_rate", 3_300_000, 3_601_001);
        assertThat(as("b1").status()).isEqualTo(200);
    }

    @Test
    void theTokenRateCountsPromptAndOutputAndSaysWhenThereIsEnough() throws Exception {
        limit("token-rate: 10/10s, max-concurrent-requests: 1, request-rate: 2/h");
        api.generator.answerWith(72, 72, 72, 72, 72, 72);

        assertThat(as("a1").status()).isEqualTo(200);
        assertRefused("tenant_token_rate", 2000, 2500);
        api.tokenClockNanos.addAndGet(Duration.ofMillis(1900).toNanos());
        assertRefused("tenant_token_rate", 100, 126);
        api.tokenClockNanos.addAndGet(Duration.ofMillis(101).toNanos());

        assertThat(as("a1").status()).isEqualTo(200);
    }

    @Test
    void aLimitedTenantsStalledUploadsAreBounded() throws Exception {
        limit("max-concurrent-requests: 1");
        List<Socket> stalled = new ArrayList<>();
        try {
            for (int upload = 0; upload < 64; upload++) {
                stalled.add(api.postRaw("Authorization: Bearer a1\r\nExpect: 100-continue\r\nContent-Length: 50", ""));
                assertThat(readHead(stalled.getLast())).startsWith("HTTP/1.1 100");
            }

            assertThat(as("a2").assertError(429, "tenant_concurrency", null)).contains("64 requests");
            assertThat(as("b1").status()).isEqualTo(200);
        } finally {
            for (Socket socket : stalled) {
                socket.close();
            }
        }
    }

    private static List<String> rateLimits(Answer answer) {
        return Stream.of("requests", "tokens")
                .flatMap(unit -> Stream.of("limit", "remaining", "reset")
                        .map(part -> answer.header("x-ratelimit-" + part + "-" + unit)))
                .toList();
    }

    @Test
    void everyAnswerSaysWhatIsLeftOfTheRates() throws Exception {
        limit("request-rate: 2/h, token-rate: 600/m");

        assertThat(rateLimits(as("a1"))).containsExactly("2", "1", "1h0m0s", "600", "596", "400ms");
        api.tokenClockNanos.addAndGet(Duration.ofMinutes(54).toNanos());
        Answer stream = api.send(api.request(ApiServer.COMPLETIONS)
                .header("authorization", "Bearer a1")
                .POST(BodyPublishers.ofString("{\"prompt\": [5, 6, 7], \"stream\": true}")));
        assertThat(stream.chunks()).isNotEmpty();
        assertThat(rateLimits(stream)).startsWith("2", "0", "6m0s", "600").doesNotContainNull();
        api.tokenClockNanos.addAndGet(Duration.ofMillis(358_500).toNanos());
        Answer refused = as("a1");
        assertThat(refused.status()).isEqualTo(429);
        assertThat(rateLimits(refused)).containsExactly("2", "0", "2s", "600", "600", "0s");
        assertThat(rateLimits(as("b1"))).containsOnlyNulls();
    }
}
