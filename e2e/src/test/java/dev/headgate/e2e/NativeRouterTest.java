package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.engines.Fleet;
import dev.headgate.e2e.engines.Router;
import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Stack;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.io.TempDir;

/** What the other tests would not notice of a native router. */
@EnabledIfEnvironmentVariable(named = "HEADGATE_NATIVE_DIR", matches = ".+")
class NativeRouterTest {
    @Test
    void bothWaysOfStartingARouterRunTheBinary() {
        try (Stack stack = Stack.serve(Checkout.ROOT.resolve("fixtures/llama"));
                Fleet fleet = Fleet.start(Fleet.Kind.SGLANG);
                Router alone = Router.headgate(fleet)) {
            assertThat(Stream.of(stack.routerProcess(), alone.command().process()))
                    .allSatisfy(router ->
                            assertThat(router.info().command().orElseThrow()).endsWith("/router-svc"));
        }
    }

    @Test
    void itDownloadsATokenizerOverHttps(@TempDir Path home) {
        Endpoint router = Endpoint.free();
        Map<String, String> emptyCache = Map.of(
                "HF_HOME", home.toString(), "HF_HUB_CACHE", home.resolve("hub").toString());
        try (Command command = Command.start(
                "router", List.of(router.portFlag(), "--model-path=HuggingFaceTB/SmolLM2-135M-Instruct"), emptyCache)) {
            eventually(() -> assertThat(command.output()).contains("diagnosis"));
            eventually(() -> assertThat(router.post("/tokenize", "{\"prompt\": \"Hello\"}")
                            .response()
                            .status())
                    .isEqualTo(200));
            assertThat(home).isDirectoryRecursivelyContaining("glob:**/tokenizer.json");
        }
    }
}
