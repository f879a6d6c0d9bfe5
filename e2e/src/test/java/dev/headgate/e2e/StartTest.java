package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Explained;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.SharedStack;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.extension.ExtendWith;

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
    @ExtendWith(SharedStack.class)
    void aWorkersKernelsAndCompilerYieldToItsEventLoop(Stack stack) throws IOException {
        ProcessHandle worker = stack.process(stack.status().decode());
        int loop = niceness(worker, "vert.x-eventloo");
        assertThat(niceness(worker, "engine"))
                .isEqualTo(niceness(worker, "C2 CompilerThre"))
                .isEqualTo(Math.min(loop + 5, 19));
    }

    /** The highest among the threads of that name, which Linux cuts at 15 letters. */
    private static int niceness(ProcessHandle process, String name) throws IOException {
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
        return Collections.max(found);
    }
}
