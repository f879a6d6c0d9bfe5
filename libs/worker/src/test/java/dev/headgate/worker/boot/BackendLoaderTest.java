package dev.headgate.worker.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.engine.Limits;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Startup;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.CpuDevice;
import dev.headgate.worker.Backend;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BackendLoaderTest {
    private static final Path LLAMA = Path.of(System.getProperty("headgate.root"), "fixtures", "llama");

    private final List<Startup> progress = new CopyOnWriteArrayList<>();

    @TempDir
    private Path folder;

    private Backend load(Path model, String... more) throws IOException {
        String[] flags = {
            "--model-path=" + model,
            "--device=cpu",
            "--dtype=float32",
            "--max-total-tokens=1024",
            "--shm-dir=" + folder,
            "--weight-cache-dir=" + folder.resolve("cache")
        };
        try (var loader = new BackendLoader(
                Settings.parse(
                        Role.DECODE,
                        Stream.concat(Stream.of(flags), Stream.of(more)).toArray(String[]::new),
                        Map.of()),
                new LoadReport.Identity(LoadReport.Role.DECODE, Protocol.newEpoch(), 0, "test"))) {
            return loader.load(() -> {}, _ -> {}, progress::add);
        }
    }

    @Test
    void progressOnlyAdvancesAndTheKernelsAreTheDevices() throws IOException {
        Backend backend = load(LLAMA);

        assertThat(progress)
                .isSortedAccordingTo(Comparator.comparing(Startup::phase).thenComparingInt(Startup::percent))
                .startsWith(new Startup(Startup.Phase.LOAD, 0))
                .anyMatch(startup -> startup.phase() == Startup.Phase.LOAD && startup.percent() > 80)
                .contains(new Startup(Startup.Phase.WARM_UP, 0));
        try (var device = new CpuDevice(1)) {
            // A device chooses its kernels as it meets each format.
            device.matrix(32, 32, ElementType.BFLOAT16);
            assertThat(backend.kernels()).isEqualTo(device.kernels());
        }
    }

    @Test
    void contextMayPassMaxPositionEmbeddingsAsFarAsYarnReaches() throws IOException {
        Files.copy(LLAMA.resolveSibling("qwen2/model.safetensors"), folder.resolve("model.safetensors"));
        Files.writeString(
                folder.resolve("config.json"),
                Files.readString(LLAMA.resolveSibling("qwen2/config.json"))
                        .replace("16384", "256")
                        .replace("\"rope_theta\": 1000000.0", """
                        "rope_parameters": {"rope_theta": 1000000.0},
                        "rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 192}"""));

        assertThat(load(folder, "--context-length=768").limits().sequenceTokens())
                .isEqualTo(768);
        assertThatThrownBy(() -> load(folder, "--context-length=769"))
                .hasMessageContaining("exceeds what the model's RoPE scaling gives, 768");
        assertThatThrownBy(() -> load(LLAMA, "--context-length=16385"))
                .hasMessageContainingAll("max_position_embeddings, 16384", "rope_scaling");
    }

    @Test
    void settingsThatDoNotTakeEffectAreWarnedOf() {
        String line = LLAMA + " --context-length=2k --threads=1 --cuda-graph-max-bs=8 --index-k-dtype=fp8";
        ModelSetup setup = ModelSetup.read(Settings.parse(Role.DECODE, line.split(" ", -1), Map.of()));

        assertThat(setup.warnings(false, new Limits(512, 1024, 1, 1, 1)))
                .map(warning -> warning.split(" ", 2)[0])
                .containsExactly("--cuda-graph-max-bs", "--index-k-dtype", "--context-length");
        assertThat(setup.warnings(true, new Limits(512, 2000, 1, 1, 1)))
                .map(warning -> warning.split(" ", 2)[0])
                .containsExactly("--threads", "--index-k-dtype");
    }

    @Test
    void aRevisionReachesTheModelsFolder() {
        assertThatThrownBy(() -> load(LLAMA, "--revision=v1")).hasMessageContaining("--revision chooses among");
    }

    @Test
    void weightsThatAreNotNumbersFailTheSelfTest() throws IOException {
        byte[] checkpoint = Files.readAllBytes(LLAMA.resolve("model.safetensors"));
        int headerBytes =
                ByteBuffer.wrap(checkpoint).order(ByteOrder.LITTLE_ENDIAN).getInt();
        Arrays.fill(checkpoint, Long.BYTES + headerBytes, checkpoint.length, (byte) -1);
        Files.write(folder.resolve("model.safetensors"), checkpoint);
        Files.copy(LLAMA.resolve("config.json"), folder.resolve("config.json"));

        assertThatThrownBy(() -> load(folder))
                .isInstanceOf(StartupException.class)
                .hasMessageContaining("the self-test failed");
    }
}
