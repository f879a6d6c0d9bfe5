package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Stack;
import dev.headgate.e2e.harness.Status;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * The same request gives the same tokens and bit-identical logprobs. The reference is the first requests of a fresh
 * stack, each alone and uncached. The cache is bfloat16, whose rounding would magnify the least difference.
 */
class SameTokensTest {
    private static final int POOL_TOKENS = 8192;
    private static final int LONGEST_PROMPT = 600;
    private static final int OUTPUT_TOKENS = 200;

    private static final List<Request> REQUESTS = IntStream.of(LONGEST_PROMPT, 130, 33, 1)
            .boxed()
            .flatMap(length -> Stream.of(
                    Request.completion(randomPrompt(length, length)),
                    Request.completion(randomPrompt(-length, length))
                            .with("seed", length)
                            .with("temperature", 0.9)
                            .with("top_p", 0.95)
                            .with("top_k", 100)
                            .with("min_p", 0.001)
                            .with("repetition_penalty", 1.1)
                            .with("frequency_penalty", 0.2)
                            .with("presence_penalty", 0.1)))
            .map(request -> request.exactly(OUTPUT_TOKENS).logprobs(5))
            .toList();

    @AutoClose
    private static Stack stack;

    private static List<Reply> reference;
    private static long unusedSeed = 1_000_000;

    @BeforeAll
    static void recordTheReference() {
        stack = serve("--kv-transport=shm", "--threads=2", "--max-total-tokens=" + POOL_TOKENS);
        reference = oneByOne(stack);
        assertThat(reference).allSatisfy(reply -> {
            assertThat(reply.cachedTokens()).isZero();
            assertThat(reply.output().logprobs()).hasSize(OUTPUT_TOKENS);
        });
        stack.assertHandedOver("shm");
    }

    @Test
    void anotherSeedGivesOtherTokens() {
        Reply reseeded = stack.router().complete(REQUESTS.get(1).with("seed", -1));

        assertThat(reseeded.output().ids())
                .isNotEqualTo(reference.get(1).output().ids());
    }

    @Test
    void cachedPromptsGiveTheSame() {
        int pageTokens = stack.status().decode().kvPageTokens();
        stack.router()
                .completeTogether(
                        REQUESTS.stream().map(request -> request.exactly(2)).toList());

        List<Reply> replies = oneByOne(stack);

        assertSameAsReference(replies);
        assertThat(replies)
                .filteredOn(reply -> reply.promptTokens() > pageTokens)
                .isNotEmpty()
                .allSatisfy(reply -> assertThat(reply.cachedTokens()).isPositive());
        stack.assertHandedOver("shm");
    }

    @Test
    void warmProcessesGiveTheSameAsFreshOnes() {
        displaceTheCaches();

        List<Reply> replies = oneByOne(stack);

        assertSameAsReference(replies);
        assertThat(replies).extracting(Reply::cachedTokens).containsOnly(0);
        stack.assertHandedOver("shm");
    }

    @Test
    void concurrentBatchGivesTheSame() {
        displaceTheCaches();
        Endpoint decode = stack.decode();
        long stepsBefore = decode.metric("headgate_steps_total");
        long tokensBefore = decode.metric("headgate_generated_tokens_total");

        try (Call bystander = stack.router()
                .send(Request.completion(randomPrompt(unusedSeed++, 5))
                        .endless()
                        .streamed(true))) {
            eventually(() -> assertThat(bystander.events()).isNotEmpty());
            assertSameAsReference(stack.router().completeTogether(REQUESTS));
        }

        stack.assertBecomesIdle();
        assertThat(decode.metric("headgate_steps_total") - stepsBefore)
                .as("steps, which are fewer than tokens only if requests shared them")
                .isLessThan(decode.metric("headgate_generated_tokens_total") - tokensBefore);
        stack.assertHandedOver("shm");
    }

    @Test
    @Tag("slow")
    void localPrefillWithLargeChunksOnThreeThreadsGivesTheSame() {
        try (Stack other = serve("--local-prefill-tokens=4096", "--chunked-prefill-size=2048", "--threads=3")) {
            assertSameAsReference(other.router().completeTogether(REQUESTS));

            int promptTokens = reference.stream().mapToInt(Reply::promptTokens).sum();
            eventually(() ->
                    assertThat(other.status().decode().locallyPrefilledTokens()).isEqualTo(promptTokens));
            assertThat(other.status().decode().kvBytesRead()).isZero();
        }
    }

    @Test
    @Tag("slow")
    void tightPoolsOverHttp2WithSmallChunksOnOneThreadGiveTheSame(@TempDir Path folder) {
        try (Stack small = serve(
                // With no such folder, the transport falls back to http2.
                "--shm-dir=" + folder.resolve("absent"),
                "--chunked-prefill-size=37",
                "--threads=1",
                "--ttft-deadline=1h",
                "--max-total-tokens=" + (LONGEST_PROMPT + OUTPUT_TOKENS))) {
            assertSameAsReference(small.router().completeTogether(REQUESTS));

            assertThat(small.decode().metric("headgate_preemptions_total")).isPositive();
            assertTwoPromptsThatFitWithoutTheirNextTokensFinish(small);
            small.assertHandedOver("http2");
            small.assertBecomesIdle();
        }
    }

    /** Both prompts end on a page boundary, and leave the pool one free page or none. */
    private static void assertTwoPromptsThatFitWithoutTheirNextTokensFinish(Stack small) {
        Status.Worker decode = small.status().decode();
        int half = (decode.kvPagesTotal() - 1) / 2;
        for (int freePages : List.of(0, 1)) {
            List<Request> pair = Stream.of(half, decode.kvPagesTotal() - half - freePages)
                    .map(pages -> randomPrompt(unusedSeed++, pages * decode.kvPageTokens()))
                    .map(prompt ->
                            Request.completion(prompt).exactly(OUTPUT_TOKENS).logprobs(1))
                    .toList();

            assertThat(small.router().completeTogether(pair))
                    .map(Reply::output)
                    .isEqualTo(pair.stream()
                            .map(request -> stack.router().complete(request).output())
                            .toList());
        }
    }

    private static Stack serve(String... flags) {
        return Stack.serve(Fixture.LLAMA.folder(), flags);
    }

    private static List<Reply> oneByOne(Stack target) {
        return REQUESTS.stream().map(target.router()::complete).toList();
    }

    /** Runs more new prompt tokens than the pools hold, which also gives the JIT work. */
    private static void displaceTheCaches() {
        for (int tokens = 0; tokens < 2 * POOL_TOKENS; tokens += LONGEST_PROMPT) {
            stack.router()
                    .complete(Request.completion(randomPrompt(unusedSeed++, LONGEST_PROMPT))
                            .exactly(8));
        }
    }

    private static void assertSameAsReference(List<Reply> replies) {
        assertThat(replies).hasSameSizeAs(reference);
        for (int index = 0; index < reference.size(); index++) {
            Reply.Output actual = replies.get(index).output();
            Reply.Output expected = reference.get(index).output();
            for (int step = 0; step < OUTPUT_TOKENS; step++) {
                assertThat(actual.logprobs().get(step))
                        .as("request %d, step %d", index, step)
                        .isEqualTo(expected.logprobs().get(step));
            }
            assertThat(actual).as("request %d", index).isEqualTo(expected);
        }
    }
}
