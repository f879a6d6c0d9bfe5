package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Stack;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Through the three services, output with drafts has the tokens and logprobs of output without. */
@Tag("slow")
class SpeculationTest {
    private static final Path FIXTURES = Checkout.ROOT.resolve("fixtures");

    /** The first repeats itself, as a random model otherwise would not. */
    private static final List<Request> REQUESTS = List.of(
            sampled(1).exactly(300).with("logit_bias", Map.of("7", 40, "8", 36)),
            sampled(2).exactly(300).with("top_p", 0.9).with("repetition_penalty", 1.1),
            sampled(3).with("max_tokens", 200).schema(Json.parse("""
                    {"type": "array", "minItems": 40, "items": {"enum": ["the first", "the second"]}}""")));

    private static List<Reply.Output> plain;

    private static Request sampled(int seed) {
        return Request.completion(randomPrompt(seed, 50))
                .with("temperature", 0.9)
                .with("seed", seed)
                .logprobs(3);
    }

    private static List<Reply.Output> outputs(Stack stack) {
        return REQUESTS.stream()
                .map(request -> stack.router().complete(request).output())
                .toList();
    }

    @BeforeAll
    static void runWithout() {
        try (Stack stack = Stack.serve(FIXTURES.resolve("llama"), "--speculative-algorithm=none")) {
            plain = outputs(stack);
            assertThat(stack.decode().metric("headgate_drafted_tokens_total")).isZero();
        }
    }

    private record Drafts(double checked, double accepted) {}

    private static Drafts assertSameOutput(String... flags) {
        try (Stack stack = Stack.serve(FIXTURES.resolve("llama"), flags)) {
            assertThat(outputs(stack)).isEqualTo(plain);
            stack.assertBecomesIdle();
            return new Drafts(
                    stack.decode().metric("headgate_drafted_tokens_total"),
                    stack.decode().metric("headgate_accepted_draft_tokens_total"));
        }
    }

    @Test
    void ngramsAreOnByDefault() {
        Drafts drafts = assertSameOutput();
        assertThat(drafts.accepted()).isPositive().isLessThan(drafts.checked());
    }

    /** The served model is its own draft here, which is never wrong, and never pays once that has been measured. */
    @Test
    void aDraftModel() {
        Drafts drafts = assertSameOutput("--speculative-draft-model-path=" + FIXTURES.resolve("llama"));
        assertThat(drafts.accepted()).isPositive();
    }

    @ParameterizedTest
    @CsvSource({
        "--speculative-algorithm=STANDALONE, needs --speculative-draft-model-path",
        "--speculative-draft-model-path=qwen3.5, --speculative-draft-model-path: this model's recurrent state"
    })
    void aDraftModelThatCannotServeStopsTheStart(String flag, String message) {
        List<String> flags = List.of(
                "--model-path=" + FIXTURES.resolve("llama"),
                Endpoint.free().portFlag(),
                flag.replace("qwen3.5", FIXTURES.resolve("qwen3.5").toString()));
        try (Command decode = Command.start("decode", flags)) {
            assertThat(decode.awaitExit()).isEqualTo(2);
            assertThat(decode.output()).contains(message);
        }
    }
}
