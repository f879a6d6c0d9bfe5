package dev.headgate.cli.serve;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.launch.Command;
import dev.headgate.launch.Settings;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StackTest {
    @Test
    void everyServiceGetsTheSameNewSecret() throws IOException {
        List<String> secrets = secrets(plan(Map.of()));

        assertThat(secrets).hasSize(3).containsOnly(secrets.getFirst()).allMatch(secret -> secret.length() == 64);
        assertThat(secrets(plan(Map.of()))).doesNotContainAnyElementsOf(secrets);
    }

    @Test
    void keysGoOnlyToTheServicesThatUseThemAndAreNeverPrinted() throws IOException {
        Stack stack = plan(Map.of("HEADGATE_CLUSTER_SECRET", "hush-1", "HEADGATE_API_KEY", "hush-2"));

        assertThat(secrets(stack)).containsOnly("hush-1");
        assertThat(stack.services())
                .filteredOn(service -> service.environment().containsValue("hush-2"))
                .containsExactly(stack.router());
        assertThat(stack.toString()).doesNotContain("hush");
    }

    @ParameterizedTest
    @CsvSource({"4, 0, 0/1 1/1 2/1", "2, 0, 0/2 1/1 0/2", "1, 0, 0/3 0/3 0/3", "4, 2, 2/2 3/1 2/2"})
    void workersAreDealtOverTheGpusAndToldHowManyShareTheirs(int gpus, int base, String expected) {
        assertThat(dealt(gpus, "--base-gpu-id=" + base)).containsExactly(expected.split(" "));
    }

    @ParameterizedTest
    @CsvSource({"12, 0/1 4/1 8/1", "9, 0/2 4/1 0/2", "4, 0/3 0/3 0/3"})
    void aWorkerOfSeveralRanksGetsARunOfGpus(int gpus, String expected) {
        assertThat(dealt(gpus, "--tp=4")).containsExactly(expected.split(" "));
    }

    private static Stream<String> dealt(int gpus, String flag) {
        Settings settings = Settings.parse(Command.SERVE, new String[] {"--decode-workers=2", flag}, Map.of());
        assertThat(Stack.gpuSettings(settings, 0, 0)).isEmpty();
        return IntStream.range(0, 3)
                .mapToObj(worker -> Stack.gpuSettings(settings, gpus, worker))
                .map(set -> set.get("HEADGATE_BASE_GPU_ID") + "/" + set.get("HEADGATE_WORKERS_PER_GPU"));
    }

    private static Stack plan(Map<String, String> environment) throws IOException {
        String[] flags;
        try (var free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            flags = new String[] {"--port=" + free.getLocalPort()};
        }
        return Stack.plan(Settings.parse(Command.SERVE, flags, environment), environment, _ -> List.of("java"), 0);
    }

    private static List<String> secrets(Stack stack) {
        return stack.services().stream()
                .map(service -> service.environment().get("HEADGATE_CLUSTER_SECRET"))
                .toList();
    }
}
