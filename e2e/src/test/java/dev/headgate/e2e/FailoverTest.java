package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Logged;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Signal;
import dev.headgate.e2e.harness.Stack;
import dev.headgate.e2e.harness.Status;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Processes that die or hang in mid-request, in a stack with two workers of each role. */
@Tag("slow")
class FailoverTest {
    private static final Duration RESUME_LIMIT = Duration.ofSeconds(5);
    private static final Duration FREE_LIMIT = Duration.ofSeconds(10);
    private static final int POOL_TOKENS = 4096;
    private static final String PREFILLED = "headgate_prefilled_tokens_total";
    private static final String GENERATED = "headgate_generated_tokens_total";
    private static final String READ = "headgate_kv_read_bytes_total";

    private static final Request LONG_PROMPT = sampled(randomPrompt(1, 4000), 16);
    private static final Request LONG_OUTPUT = sampled(randomPrompt(2, 100), 1500);

    @AutoClose
    private static Stack stack;

    private static Reply longPromptReply;
    private static Reply longOutputReply;
    private static long unusedSeed = 100;

    @BeforeAll
    static void recordTheReferences() {
        stack = Stack.serve(
                Fixture.LLAMA.folder(),
                "--prefill-workers=2",
                "--decode-workers=2",
                "--threads=1",
                "--log-level=debug",
                "--ttft-deadline=1h",
                "--chunked-prefill-size=64",
                "--max-total-tokens=" + POOL_TOKENS);
        longPromptReply = stack.router().complete(LONG_PROMPT);
        longOutputReply = stack.router().complete(LONG_OUTPUT);
        assertThat(counts(stack.status().workers("decode"), PREFILLED)).containsOnly(0L);
    }

    @AfterEach
    void everyWorkerIsBackAndHoldsNothing() {
        stack.assertBecomesIdle();
        assertThat(stack.shmFiles())
                .as("pools, once a restart has reclaimed the dead one")
                .hasSize(2);
    }

    @ParameterizedTest(name = "SIG{1} of {0}")
    @CsvSource({"prefill, KILL", "prefill, STOP", "decode, KILL", "decode, STOP"})
    void requestMovesAndItsReplyIsUnchanged(String role, Signal signal) {
        boolean inPrefill = role.equals("prefill");
        String work = inPrefill ? PREFILLED : GENERATED;
        emptyEveryCache();
        List<Status.Worker> workers = stack.status().workers(role);
        List<Long> before = counts(workers, work);

        Call call = stack.router().send(inPrefill ? LONG_PROMPT : LONG_OUTPUT);
        eventually(() -> {
            assertThat(counts(workers, work)).isNotEqualTo(before);
            assertThat(inPrefill || call.events().size() > 10).isTrue();
        });
        int busy = counts(workers, work).getFirst().equals(before.getFirst()) ? 1 : 0;
        Endpoint other = workers.get(1 - busy).endpoint();
        ProcessHandle victim = stack.process(workers.get(busy));
        signal.send(victim);

        try {
            eventually(RESUME_LIMIT, () -> assertThat(other.metric(work)).isGreaterThan(before.get(1 - busy)));
            assertThat(call.reply()).isEqualTo(inPrefill ? longPromptReply : longOutputReply);
            assertThat(Logged.of(call, stack.command()).attempts()).isGreaterThan(1);
        } finally {
            revive(victim, signal);
        }
        eventually(() -> {
            Status.Worker revived = stack.status().workers(role).get(busy);
            assertThat(revived.state()).isEqualTo("ready");
            assertThat(revived.pid() == victim.pid()).isEqualTo(signal == Signal.STOP);
        });
    }

    @Test
    void aSchemaSurvivesTheHandOverAndAFailover() {
        Request request = Request.completion(randomPrompt(unusedSeed++, 40))
                .with("temperature", 2)
                .with("seed", 1)
                .schema(
                        Json.parse(
                                "{\"type\": \"array\", \"minItems\": 700, \"maxItems\": 700, \"items\": {\"enum\": [1, 2, 3]}}"))
                .with("max_tokens", 900);
        List<Status.Worker> decodes = stack.status().workers("decode");
        List<Long> readBefore = counts(decodes, READ);
        Reply expected = stack.router().complete(request);
        assertThat(counts(decodes, READ)).isNotEqualTo(readBefore);

        long failovers = stack.router().metric("headgate_failovers_total");
        List<Long> before = counts(decodes, GENERATED);
        Call call = stack.router().send(request.streamed(true));
        eventually(() -> assertThat(call.events()).hasSizeGreaterThan(5));
        int busy = counts(decodes, GENERATED).getFirst().equals(before.getFirst()) ? 1 : 0;
        Signal.KILL.send(stack.process(decodes.get(busy)));

        assertThat(call.reply().output()).isEqualTo(expected.output());
        assertThat(stack.router().metric("headgate_failovers_total")).isGreaterThan(failovers);
        assertThat(expected.output().text()).matches(" ?\\[[123,\\s]+");
        eventually(() -> assertThat(stack.status().workers("decode").get(busy).pid())
                .isNotEqualTo(decodes.get(busy).pid()));
    }

    @Test
    void streamsThatFailOverInsideACallGiveTheSameEventsInEveryApi() {
        String schema =
                "{'required': ['a'], 'properties': {'a': {'type': 'array', 'minItems': 700, 'items': {'enum': [1, 2, 3]}}}}";
        String ask = "'messages': [{'role': 'user', 'content': 'Count.'}]";
        Map<String, String> bodies = Map.of(
                "/v1/chat/completions",
                        ask + ", 'tool_choice': 'required', 'tools': [{'function': {'name': 'f', 'parameters': "
                                + schema + "}}]",
                "/v1/responses",
                        "'input': 'Count.', 'tool_choice': 'required', 'tools': [{'type': 'function', 'name': 'f', 'parameters': "
                                + schema + "}]",
                "/v1/messages",
                        ask + ", 'tool_choice': {'type': 'any'}, 'tools': [{'name': 'f', 'input_schema': " + schema
                                + "}]");
        Supplier<List<Call>> send = () -> bodies.keySet().stream()
                .map(path -> stack.router()
                        .post(
                                path,
                                ("{'stream': true, 'seed': 1, 'max_tokens': 700, " + bodies.get(path) + "}")
                                        .replace('\'', '"')))
                .toList();
        List<String> unbroken =
                send.get().stream().map(FailoverTest::withoutIdsOrCacheHits).toList();
        Status.Worker spare = stack.status().workers("decode").getLast();
        ProcessHandle victim = stack.process(stack.status().workers("decode").getFirst());
        String listing = "{\"role\": \"decode\", \"url\": \"" + spare.endpoint().url() + "\"}";
        assertThat(stack.router().post("/workers/drain", listing).response().status())
                .isEqualTo(200);

        List<Call> calls = send.get();
        eventually(() -> assertThat(calls)
                .allMatch(call -> call.events().stream()
                        .anyMatch(event -> event.matches(".*\"(arguments|delta|partial_json)\":\"[123,].*"))));
        Signal.KILL.send(victim);
        assertThat(stack.router().post("/workers", listing).response().status()).isEqualTo(200);

        assertThat(calls).map(FailoverTest::withoutIdsOrCacheHits).isEqualTo(unbroken);
        assertThat(calls).allMatch(call -> Logged.of(call, stack.command()).attempts() > 1);
        eventually(() ->
                assertThat(stack.status().workers("decode").getFirst().pid()).isNotEqualTo(victim.pid()));
    }

    private static String withoutIdsOrCacheHits(Call call) {
        assertThat(call.response().status()).isEqualTo(200);
        return String.join("\n", call.events())
                .replaceAll("[0-9a-f]{24,32}|\"(created|created_at|cached_tokens|\\w*input_tokens)\":\\d+", "");
    }

    @ParameterizedTest(name = "SIG{0}")
    @EnumSource(names = {"KILL", "STOP"})
    void workersFreeEverythingWhenTheRouterIsLost(Signal signal) {
        List<Endpoint> workers =
                stack.status().workers().stream().map(Status.Worker::endpoint).toList();
        List<Endpoint> prefills = stack.status().workers("prefill").stream()
                .map(Status.Worker::endpoint)
                .toList();
        ProcessHandle router = stack.routerProcess();
        List<Call> calls = Stream.of(40, 40, 3000, 3000)
                .map(tokens -> Request.completion(randomPrompt(unusedSeed++, tokens)))
                .map(request -> stack.router().send(request.endless().streamed(true)))
                .toList();
        try {
            eventually(() -> {
                assertThat(calls).anyMatch(call -> !call.events().isEmpty());
                assertThat(prefills).anyMatch(worker -> worker.metric("headgate_kv_pages_in_use") > 0);
            });
            int logged = stack.command().output().length();
            signal.send(router);

            eventually(FREE_LIMIT, () -> workers.forEach(Endpoint::assertEmpty));
            eventually(() -> assertThat(stack.command().output().substring(logged))
                    .as("the log of decode, which dropped the work and did not just finish it")
                    .containsPattern("decode-.* request \\S+ ended: (?!finished)"));
        } finally {
            calls.forEach(Call::hangUp);
            revive(router, signal);
        }
        eventually(() -> assertThat(stack.router().isHealthy()).isTrue());
        stack.assertBecomesIdle();
        assertThat(stack.router().complete(LONG_OUTPUT).output()).isEqualTo(longOutputReply.output());
    }

    @Test
    void secretThatServeMadeGuardsItsWorkersAndIsOnNoCommandLine() {
        assertThat(stack.status().workers())
                .allSatisfy(worker -> assertThat(worker.endpoint()
                                .post("/internal/reports", "")
                                .response()
                                .status())
                        .isEqualTo(401));
        assertThat(stack.command().children())
                .allSatisfy(child ->
                        assertThat(child.info().arguments().orElseThrow()).endsWith("--exit-with-parent"));
    }

    private static Request sampled(List<Integer> prompt, int outputTokens) {
        return Request.completion(prompt)
                .with("seed", 7)
                .with("temperature", 0.9)
                .with("frequency_penalty", 0.2)
                .exactly(outputTokens)
                .logprobs(1)
                .streamed(true);
    }

    /** Gives every worker a prompt that fills its pool, so that the next request is as cold as its reference was. */
    private static void emptyEveryCache() {
        List<Status.Worker> prefills = stack.status().workers("prefill");
        List<Status.Worker> decodes = stack.status().workers("decode");
        List<Long> prefilledBefore = counts(prefills, PREFILLED);
        List<Long> localBefore = counts(decodes, PREFILLED);
        List<Long> generatedBefore = counts(decodes, GENERATED);
        eventually(() -> {
            stack.router()
                    .completeTogether(Stream.generate(() -> randomPrompt(unusedSeed++, POOL_TOKENS - 2))
                            .limit(2)
                            .map(prompt -> Request.completion(prompt).exactly(2))
                            .toList());
            assertThat(counts(prefills, PREFILLED)).zipSatisfy(prefilledBefore, FailoverTest::assertRose);
            assertThat(counts(decodes, GENERATED)).zipSatisfy(generatedBefore, FailoverTest::assertRose);
        });
        assertThat(counts(decodes, PREFILLED))
                .as("prompt tokens that decode computed")
                .isEqualTo(localBefore);
    }

    private static void assertRose(long now, long before) {
        assertThat(now).isGreaterThan(before);
    }

    private static List<Long> counts(List<Status.Worker> workers, String series) {
        return workers.stream().map(worker -> worker.endpoint().metric(series)).toList();
    }

    /** {@code serve} itself replaces a process that was killed. */
    private static void revive(ProcessHandle process, Signal signal) {
        if (signal == Signal.STOP) {
            Signal.CONT.send(process);
        }
    }
}
