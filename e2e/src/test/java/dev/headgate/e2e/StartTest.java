package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Explained;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@Tag("slow")
class StartTest {
    @Test
    void oneWorkerAloneSaysItsPhasesAndServesWithoutComplaint() {
        long began = System.nanoTime();
        try (Stack stack = Stack.serve(
                Fixture.LLAMA.folder(), "--prefill-workers=0", "--dtype=float32", "--kv-cache-dtype=float32")) {
            Fixture.LLAMA.cases().forEach(reference -> reference.check(stack.router(), true));
            stack.assertBecomesIdle();

            assertThat(stack.command().children()).hasSize(2);
            assertThat(stack.shmFiles()).isEmpty();
            assertThat(stack.status().decode().locallyPrefilledTokens()).isPositive();
            JsonNode workers = stack.router().get("/status").json().get("workers");
            assertThat(workers).singleElement().satisfies(worker -> {
                assertThat(worker.get("kernels").textValue()).isNotBlank();
                assertThat(worker.get("startup").isNull()).isTrue();
                assertThat(worker.get("problem").isNull()).isTrue();
            });
            assertThat(Explained.since(began, stack.router()).cause()).isEqualTo("healthy");
            assertThat(stack.command().output())
                    .containsSubsequence("Loading the weights", "Warming up", "Headgate is ready")
                    .doesNotContain("prefill worker", "ERROR");
        }
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void aWorkersKernelsAndAllItsCompilersYieldToItsEventLoop() throws IOException {
        var threeCompilers = Map.of("HEADGATE_JAVA_OPTS", "-XX:CICompilerCount=3");
        try (Stack stack = Stack.serveWith(threeCompilers, Fixture.LLAMA.folder(), "--prefill-workers=0")) {
            ProcessHandle worker = stack.process(stack.status().decode());
            int lowered = Math.min(niceness(worker, "vert.x-eventloo").getFirst() + 5, 19);
            assertThat(niceness(worker, "engine")).containsExactly(lowered);
            assertThat(niceness(worker, "C2 CompilerThre")).containsExactly(lowered, lowered);
        }
    }

    /** Of each thread of that name, which Linux cuts at 15 letters. */
    private static List<Integer> niceness(ProcessHandle process, String name) throws IOException {
        List<Integer> found = new ArrayList<>();
        try (Stream<Path> threads = Files.list(Path.of("/proc/" + process.pid() + "/task"))) {
            for (Path thread : threads.toList()) {
                try {
                    String[] halves = Files.readString(thread.resolve("stat")).split("\\) ", 2);
                    if (halves[0].endsWith("(" + name)) {
                        found.add(Integer.parseInt(halves[1].split(" ", -1)[16]));
                    }
                } catch (IOException _) {
                    // Another thread, which has ended since.
                }
            }
        }
        return found;
    }
}
