package dev.headgate.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Stack;
import java.nio.file.Path;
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
}
