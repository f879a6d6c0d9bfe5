package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Stack;
import dev.headgate.e2e.harness.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Quantised models on the native kernels, through all three services. */
@Tag("slow")
class QuantisedTest {
    private static final Path MIXED = Checkout.ROOT.resolve("fixtures/gguf/mixed.gguf");
    /** Keeps out the bfloat16 dot product, which Java does not use. */
    private static final String ALIKE = "-Dheadgate.cpu.vectorBits=256";

    private static final Request PROMPT = Request.completion(
                    IntStream.range(3, 80).boxed().toList())
            .exactly(8)
            .logprobs(3);

    @TempDir
    Path folder;

    /** {@code -Dgguf=FILE} runs it on a GGUF of a chat model, in place of the default model rounded to int8. */
    @Test
    @Tag("download")
    void aRealModelAnswersAChatOnTheNativeKernels() {
        String gguf = System.getProperty("gguf");
        String cache = "--weight-cache-dir=" + folder;
        try (Stack stack = gguf == null
                ? Stack.serve("HuggingFaceTB/SmolLM2-135M-Instruct", "--quantization=int8", cache)
                : Stack.serve(gguf, cache)) {
            Reply reply = stack.router()
                    .complete(Request.chat(List.of(Map.of("role", "user", "content", "What is the capital of France?")))
                            .with("max_tokens", 64));

            assertThat(reply.output().text()).startsWith("The capital of France is Paris.");
            // For the default model, ending there and going on are almost equally likely.
            if (gguf != null) {
                assertThat(reply.output().finishReason()).isEqualTo("stop");
            }
            assertNative(stack);
            stack.assertHandedOver("shm");
        }
    }

    @Test
    void workersShareOnePackedCopyAndAnswerAlikeWithNeitherCacheNorNativeKernels() throws IOException {
        Reply shared;
        try (Stack stack = Stack.serveWith(Map.of("HEADGATE_JAVA_OPTS", ALIKE), MIXED, "--weight-cache-dir=" + folder);
                var files = Files.list(folder)) {
            List<Path> packed =
                    files.filter(file -> file.toString().endsWith(".weights")).toList();
            assertThat(packed).hasSize(1);
            assertThat(stack.status().workers())
                    .hasSize(2)
                    .allSatisfy(worker -> assertThat(Path.of("/proc/" + worker.pid() + "/maps"))
                            .content()
                            .contains(packed.getFirst().toString()));
            assertNative(stack);
            shared = stack.router().complete(PROMPT);
        }
        Path unusable = Files.createFile(folder.resolve("not-a-folder"));
        var options = Map.of("HEADGATE_JAVA_OPTS", ALIKE + " -Dheadgate.cpu.kernels=java");
        try (Stack stack = Stack.serveWith(options, MIXED, "--weight-cache-dir=" + unusable)) {
            assertThat(stack.router().complete(PROMPT).output()).isEqualTo(shared.output());
            assertThat(stack.status().workers())
                    .extracting(Status.Worker::kernels)
                    .containsOnly("java");
            assertThat(stack.command().output()).contains("packed weights cannot be kept");
        }
    }

    private static void assertNative(Stack stack) {
        assertThat(stack.status().workers())
                .hasSize(2)
                .allSatisfy(worker ->
                        assertThat(worker.kernels()).containsPattern("avx|neon").doesNotContain("java"));
        assertThat(stack.command().output()).doesNotContain("Java kernels", "Java twin");
    }
}
