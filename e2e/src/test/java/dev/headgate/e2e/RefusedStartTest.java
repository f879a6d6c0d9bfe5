package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What cannot work stops a service, and so {@code serve}, with one line that says why. */
class RefusedStartTest {
    @TempDir
    private Path folder;

    @Test
    void truncatedCheckpointIsNamed() throws IOException {
        Path weights = Fixture.LLAMA.copyTo(folder, Map.of()).resolve("model.safetensors");
        byte[] whole = Files.readAllBytes(weights);
        Files.write(weights, Arrays.copyOf(whole, whole.length - 1000));

        assertThat(refusal(folder)).contains("model.safetensors is truncated");
    }

    @Test
    @Tag("slow")
    void unsupportedArchitectureIsNamed() throws IOException {
        Fixture.LLAMA.copyTo(folder, Map.of("model_type", "mamba", "architectures", List.of("MambaForCausalLM")));

        assertThat(refusalOf("decode", folder)).contains("unsupported architecture", "mamba");
    }

    @Test
    @Tag("slow")
    void aRankCountThatDoesNotDivideTheModelIsRefusedWithThoseThatDo() {
        assertThat(refusalOf("prefill", Fixture.LLAMA.folder(), "--tp-size=3"))
                .endsWith(
                        "--tp-size 3 does not divide this model, whose num_attention_heads is 8; the sizes that do: 1, 2, 4, 8");
    }

    @Test
    void takenPortIsNamed() throws IOException {
        try (ServerSocket taken = Endpoint.occupyPort()) {
            assertThat(refusal(Fixture.LLAMA.folder(), "--port=" + taken.getLocalPort()))
                    .contains("port " + taken.getLocalPort(), "already taken");
        }
    }

    @Test
    @Tag("slow")
    void poolBeyondMemoryNamesTheFlagToLower() {
        assertThat(refusalOf(
                        "decode", Fixture.LLAMA.folder(), "--kv-cache-dtype=float32", "--max-total-tokens=2000000000"))
                .contains("not enough memory", "--max-total-tokens");
    }

    @Test
    @Tag("slow")
    void hostCacheBeyondMemoryIsRefusedWithTheHostsTotal() {
        assertThat(refusal(Fixture.LLAMA.folder(), "--hicache-size=300000"))
                .containsSubsequence(
                        "--hicache-size 300,000.00 GB", "2 workers, each with 150,000.00 GB", "is available");
    }

    @Test
    @Tag("slow")
    void cudaWithoutADriverSaysSo() {
        assertThat(refusalOf("decode", Fixture.LLAMA.folder(), "--device=cuda")).contains("no NVIDIA driver was found");
    }

    @Test
    @Tag("slow")
    void whatNeedsAGpuIsRefusedWithWhyThereIsNone() {
        assertThat(refusalOf("decode", Fixture.LLAMA.folder(), "--kv-cache-dtype=fp8_e4m3"))
                .containsSubsequence("fp8_e4m3 needs a GPU", "no NVIDIA driver was found");
    }

    @Test
    @Tag("slow")
    void shmTransportWithoutItsFolderNamesIt() {
        Path absent = folder.resolve("absent");

        assertThat(refusalOf("prefill", Fixture.LLAMA.folder(), "--kv-transport=shm", "--shm-dir=" + absent))
                .contains("--kv-transport shm", absent.toString());
    }

    @ParameterizedTest
    @ValueSource(strings = {"prefill", "decode"})
    void workerBeyondLoopbackNeedsASecret(String role) {
        assertThat(refusalOf(role, Fixture.LLAMA.folder(), "--host=0.0.0.0"))
                .contains("--host 0.0.0.0", "HEADGATE_CLUSTER_SECRET");
    }

    /** All that a worker on its own says. */
    private static String refusalOf(String role, Path model, String... flags) {
        Stream<String> common =
                Stream.of("--model-path=" + model, Endpoint.free().portFlag());
        try (Command worker =
                Command.start(role, Stream.concat(common, Stream.of(flags)).toList())) {
            assertThat(worker.awaitExit()).as(worker::output).isEqualTo(2);
            List<String> lines = worker.output()
                    .lines()
                    .filter(line -> !line.contains("incubator"))
                    .toList();
            assertThat(lines).singleElement().asString().startsWith("headgate " + role + ": ");
            return lines.getFirst();
        }
    }

    /** The one line that is not a child's log, which may go on while another child refuses. */
    private static String refusal(Path model, String... flags) {
        try (Stack stack = Stack.launch(model, flags)) {
            assertThat(stack.command().awaitExit()).as(stack.command()::output).isEqualTo(2);
            assertThat(stack.shmFiles()).isEmpty();

            String output = stack.command().output();
            assertThat(output).doesNotContain("\tat ", "Exception", "Headgate is ready");
            List<String> lines = output.lines()
                    .filter(line -> !line.matches("\\[[\\w-]+] \\S+ \\S+ INFO .*"))
                    .toList();
            assertThat(lines).singleElement().asString().startsWith("headgate ");
            assertThat(output.lines()).last().isEqualTo(lines.getFirst());
            return lines.getFirst();
        }
    }
}
