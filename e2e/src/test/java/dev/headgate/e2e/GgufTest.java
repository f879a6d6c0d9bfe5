package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class GgufTest {
    private static final Path FIXTURES = Checkout.ROOT.resolve("fixtures/gguf");

    @Test
    void oneFileAnswersThroughAllThreeServices() {
        try (var stack = Stack.serve(FIXTURES.resolve("llama.gguf"), "--dtype=float32", "--kv-cache-dtype=float32")) {
            assertThat(Fixture.LLAMA.cases())
                    .anyMatch(expected -> expected.messages() != null)
                    .allSatisfy(expected -> expected.check(stack.router(), true));
            stack.assertHandedOver("shm");
            assertThat(stack.router().get("/v1/models").json().at("/data/0/id").asText())
                    .isEqualTo("llama");
        }
    }

    @Test
    void planCountsEachTensorInItsOwnType() throws IOException {
        Path file = FIXTURES.resolve("mixed.gguf");
        try (Command plan = Command.start("plan", List.of("--model-path=" + file, "--device=cpu", "--json"))) {
            assertThat(plan.awaitExit()).as(plan::output).isZero();
            assertThat(Json.parse(plan.output()).path("weight_bytes").asLong())
                    .isCloseTo(Files.size(file), withinPercentage(10));
        }
    }
}
