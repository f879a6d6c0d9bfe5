package dev.headgate.e2e.release;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Namespace;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The settings under deploy/ are ones that Headgate takes. */
class ExamplesTest {
    private static JsonNode plan(String config, String model, String... flags) {
        return Json.parse(Archive.run(Namespace.joined(
                List.of(
                        Checkout.ROOT.resolve("headgate").toString(),
                        "plan",
                        "--json",
                        "--config=" + Checkout.ROOT.resolve("deploy/" + config),
                        "--model-path=" + Checkout.ROOT.resolve("fixtures/" + model)),
                flags)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"systemd/headgate.yaml", "kubernetes/base/headgate.yaml"})
    void configIsValid(String config) {
        assertThat(plan(config, "llama", "--device=cpu").get("fits").asBoolean())
                .isTrue();
    }

    @Test
    void deepseekFitsFourGpusAtItsContext() {
        JsonNode plan = plan(
                "kubernetes/examples/deepseek-v4-flash/headgate.yaml", "deepseek-v4-flash", "--device-memory=80GB");

        assertThat(plan.get("fits").asBoolean()).isTrue();
        assertThat(plan.get("longest_context").asInt()).isEqualTo(512 << 10);
    }
}
