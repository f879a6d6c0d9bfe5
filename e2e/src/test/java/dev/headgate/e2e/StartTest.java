package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Explained;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Stack;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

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
}
