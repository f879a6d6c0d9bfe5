package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Response;
import dev.headgate.e2e.harness.Signal;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("slow")
class ReloadTest {
    private static final Request SHORT = Request.completion(List.of(5, 6, 7)).exactly(2);

    @Test
    void serveReloadsKeysAndLimitsUnderARequestAndARestartedRouterKeepsThem(@TempDir Path folder) throws IOException {
        Path config = Files.writeString(folder.resolve("a.yaml"), "tenants: [{name: a, key: old, request-rate: 5/h}]");
        try (Stack stack = Stack.serve(
                Fixture.LLAMA.folder(),
                "--config=" + config,
                "--admin-key=admin",
                "--prefill-workers=0",
                "--cors-origins=*")) {
            Endpoint old = stack.router().withKey("old");
            Endpoint rotated = stack.router().withKey("new");
            Call running = old.send(SHORT.exactly(3000).streamed(true));
            eventually(() -> assertThat(running.events()).isNotEmpty());

            Files.writeString(config, "tenants: [{name: a, key: new, request-rate: 9/h}]\nthreads: 1");
            Signal.HUP.send(stack.command().process());
            eventually(() -> assertThat(stack.command().output())
                    .containsPattern("\\[router].* Reloaded tenants")
                    .contains("A restart is needed for the change to threads"));

            assertThat(running.reply().completionTokens()).isEqualTo(3000);
            assertThat(old.send(SHORT).response().status()).isEqualTo(401);
            Response served = rotated.withHeader("origin", "https://app.example")
                    .send(SHORT)
                    .response();
            assertThat(served.headers().firstValue("x-ratelimit-remaining-requests"))
                    .hasValue("7");
            assertThat(served.headers()
                            .firstValue("access-control-expose-headers")
                            .orElseThrow())
                    .contains("x-ratelimit-remaining-requests", "x-ratelimit-reset-tokens");
            assertThat(stack.router().metric("headgate_tenant_prompt_tokens_total{tenant=\"a\"}"))
                    .isEqualTo(6);
            assertThat(stack.router().metric("headgate_tenant_output_tokens_total{tenant=\"a\"}"))
                    .isEqualTo(3002);

            Files.writeString(config, "tenants: [{name: a}]");
            eventually(() -> assertThat(stack.command().output())
                    .contains("Keeping the old settings: ", "this tenant has no key"));
            Signal.KILL.send(stack.routerProcess());
            eventually(() -> assertThat(stack.command().output()).contains("router was killed"));
            eventually(() -> assertThat(stack.router().isHealthy()).isTrue());
            assertThat(rotated.complete(SHORT).completionTokens()).isEqualTo(2);
            assertThat(old.send(SHORT).response().status()).isEqualTo(401);
        }
    }
}
