package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * A real model against what transformers answers. Headgate downloads it (270 MB) unless it is in the Hugging Face cache.
 * Offline, leave this out with {@code scripts/test --full -DexcludedGroups=download}.
 */
@Tag("download")
@Tag("slow")
class RealModelTest {
    private static final int RECORDED_TOKENS = 32;
    private static final double TOLERANCE = 1e-3;

    @AutoClose
    private static Stack stack;

    @BeforeAll
    @Timeout(value = 20, unit = TimeUnit.MINUTES)
    static void serve() {
        stack = Stack.serve("HuggingFaceTB/SmolLM2-135M-Instruct", "--kv-cache-dtype=float32", "--dtype=float32");
    }

    @Test
    void theWorkersUseAvx512WhereverTheProcessorHasIt() throws IOException {
        Path processor = Path.of("/proc/cpuinfo");
        assumeTrue(Files.exists(processor) && Files.readString(processor).contains("avx512vl"));

        assertThat(stack.command().output()).contains("512-bit vectors").doesNotContain("256-bit vectors");
    }

    static List<Fixture.Case> cases() {
        return Fixture.SMOLLM2.cases();
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("cases")
    void promptIdsAndGreedyAnswerMatch(Fixture.Case expected) {
        Reply reply = stack.router()
                .complete(expected.request()
                        .with("max_tokens", RECORDED_TOKENS)
                        .logprobs(0)
                        .streamed(true));

        assertThat(reply.promptIds()).isEqualTo(expected.promptIds());
        assertThat(reply.output().ids()).isEqualTo(expected.outputIds());
        assertThat(reply.output().text()).isEqualTo(expected.outputText());
        assertThat(reply.output().finishReason())
                .isEqualTo(expected.outputIds().size() < RECORDED_TOKENS ? "stop" : "length");
        assertThat(reply.output().logprobs())
                .zipSatisfy(
                        expected.outputLogprobs(),
                        (actual, recorded) -> assertThat(actual.chosen()).isCloseTo(recorded, within(TOLERANCE)));
        stack.assertHandedOver("shm");
    }
}
