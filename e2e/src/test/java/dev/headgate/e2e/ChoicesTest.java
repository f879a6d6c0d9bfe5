package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Response;
import dev.headgate.e2e.harness.Stack;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/** A request with several choices or prompts is one request. The simulation has the cases that depend on time. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class ChoicesTest {
    private static final Request ONE = Request.completion(randomPrompt(0, 100));

    private static Stack stack;
    private static Endpoint router;

    @BeforeAll
    static void serve() {
        stack = Stack.serveWith(
                Map.of(
                        "HEADGATE_TENANTS",
                        "[{name: one, key: one-key, max-concurrent-requests: 1}, {name: other, key: other-key}]"),
                Fixture.LLAMA.folder(),
                "--admin-key=admin-key",
                "--max-total-tokens=16384",
                "--max-running-requests=4",
                "--max-queued-requests=2",
                "--ttft-deadline=1h",
                "--shutdown-grace=10m");
        router = stack.router();
    }

    @AfterAll
    static void stop() {
        stack.close();
    }

    @Test
    void moreChoicesThanSlotsAndQueueAreServedWholeAndCountedAsTheirUsage() {
        List<Long> before = counters();
        long ended = router.endedRequests("length");
        Request eight = ONE.exactly(20).with("n", 8);

        Reply whole = router.complete(eight);
        Reply streamed = router.complete(eight.streamed(true));

        assertThat(List.of(whole, streamed)).allMatch(reply -> reply.completionTokens() == 160);
        assertThat(streamed.cachedTokens()).isEqualTo(96);
        assertThat(counters())
                .containsExactly(before.get(0) + 200, before.get(1) + whole.cachedTokens() + 96, before.get(2) + 320);
        assertThat(router.endedRequests("length")).isEqualTo(ended + 2);
    }

    private static List<Long> counters() {
        return List.of("prompt", "cached_prompt", "output").stream()
                .map(name -> router.metric("headgate_" + name + "_tokens_total"))
                .toList();
    }

    @Test
    void aTenantAtItsLimitRunsOneChoiceAtATime() {
        try (Call greedy =
                router.withKey("one-key").send(ONE.endless().with("n", 64).streamed(true))) {
            eventually(() -> assertThat(greedy.events()).hasSizeGreaterThan(50));

            assertThat(stack.decode().metric("headgate_running_requests")).isLessThanOrEqualTo(1);
            assertThat(router.withKey("other-key").complete(ONE.exactly(5)).completionTokens())
                    .isEqualTo(5);
        }
        stack.assertBecomesIdle();
    }

    @Test
    void hundredsOfChoicesComeAndGoWithoutDisturbingAnotherStream() {
        long left = router.endedRequests("client_left");
        Request bystander = Request.completion(randomPrompt(1, 50)).exactly(400).streamed(true);
        Call stream = router.withKey("other-key").send(bystander);
        eventually(() -> assertThat(stream.events()).isNotEmpty());
        for (int round = 0; round < 3; round++) {
            try (Call many = router.send(Request.completion(randomPrompt(2, 1_000))
                    .endless()
                    .with("n", 256)
                    .streamed(true))) {
                eventually(() -> assertThat(many.events()).hasSizeGreaterThan(10));
            }
        }

        assertThat(stream.reply().output()).isEqualTo(router.complete(bystander).output());
        stack.assertBecomesIdle();
        assertThat(router.endedRequests("client_left")).isEqualTo(left + 3);
        assertThat(router.metric("headgate_failovers_total")).isZero();
        assertThat(stack.command().output()).doesNotContain("is down");
    }

    @Test
    @Order(Integer.MAX_VALUE)
    void aListOfPromptsHasItsGraceAfterSigterm() {
        List<List<Integer>> prompts = IntStream.range(0, 16)
                .mapToObj(seed -> randomPrompt(10 + seed, 200))
                .toList();
        Call list = router.send(ONE.with("prompt", prompts).exactly(300));
        eventually(() -> assertThat(stack.status().runningRequests()).isOne());

        stack.command().terminate();

        Response response = list.response();
        assertThat(response.status()).as(response::body).isEqualTo(200);
        assertThat(response.json().findValues("finish_reason"))
                .hasSize(16)
                .map(JsonNode::asText)
                .containsOnly("length");
        assertThat(stack.command().awaitExit()).isZero();
        assertThat(stack.command().output()).contains("1 requests under way");
    }
}
