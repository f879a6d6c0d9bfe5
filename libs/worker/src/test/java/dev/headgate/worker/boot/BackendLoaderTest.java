package dev.headgate.worker.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BackendLoaderTest {
    private static final Path LLAMA = Path.of(System.getProperty("headgate.root"), "fixtures", "llama");

    private final List<Startup> progress = new CopyOnWriteArrayList<>();

    @TempDir
    private Path folder;

    private Backend load(Path model) throws IOException {
        String[] flags = {
            "--model-path=" + model,
            "--device=cpu",
            "--dtype=float32",
            "--max-total-tokens=1024",
            "--shm-dir=" + folder,
            "--weight-cache-dir=" + folder.resolve("cache")
        };
        try (var loader = new BackendLoader(
                Settings.parse(Role.DECODE, flags, Map.of()),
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
