package dev.headgate.e2e;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Logged;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Response;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** How {@code serve} ends. The context is so long that an endless request outlasts every wait. */
@Tag("slow")
class SupervisionTest {
    private static final int CONTEXT = 65_536;
    private static final String POOL = "--max-total-tokens=" + CONTEXT;
    private static final Request ENDLESS =
            Request.completion(randomPrompt(0, 100)).endless().streamed(true);

    @TempDir
    private static Path model;

    @BeforeAll
    static void lengthenTheContext() throws IOException {
        Fixture.LLAMA.copyTo(model, Map.of("max_position_embeddings", CONTEXT));
    }

    @Test
    void sigtermDrainsWithinTheGraceThenStopsEveryProcess() {
        try (Stack stack = Stack.serve(model, POOL, "--shutdown-grace=5s", "--threads=1", "--ttft-deadline=1h")) {
            List<ProcessHandle> children = stack.command().children();
            assertThat(stack.shmFiles()).hasSize(1);
            Call endless = streaming(stack, ENDLESS);
            Call finite = streaming(stack, ENDLESS.exactly(500));

            stack.command().terminate();

            eventually(() -> assertThat(stack.router().isHealthy()).isFalse());
            Response refusal = stack.router().send(ENDLESS).response();
            assertThat(refusal.status()).isEqualTo(503);
            assertThat(refusal.error("code")).isEqualTo("shutting_down");
            assertThat(finite.reply().completionTokens()).isEqualTo(500);
            assertThat(endless.errorEvent()).isEqualTo("shutting_down");
            assertThat(stack.command().awaitExit()).isZero();
            assertThat(Logged.of(endless, stack.command()).field("cause")).isEqualTo("shutting_down");
            assertThat(stack.command().output()).contains("2 requests under way");
            assertThat(children).hasSize(3).noneMatch(ProcessHandle::isAlive);
            assertThat(stack.shmFiles()).isEmpty();
        }
    }

    @Test
    void childrenOfAKilledServeExitWithoutWaitingForTheGrace() {
        try (Stack stack = Stack.serve(model, POOL, "--shutdown-grace=1h", "--ttft-deadline=1h");
                var _ = stack.router().send(Request.completion(randomPrompt(1, 60_000)))) {
            eventually(() -> assertThat(stack.status().workers()).allMatch(worker -> worker.runningRequests() == 1));
            List<ProcessHandle> children = stack.command().children();
            assertThat(children).hasSize(3).allMatch(SupervisionTest::runs);

            stack.command().kill();

            eventually(() -> assertThat(children).noneMatch(SupervisionTest::runs));
            assertThat(stack.shmFiles()).isEmpty();
        }
    }

    private static Call streaming(Stack stack, Request request) {
        Call call = stack.router().send(request);
        eventually(() -> assertThat(call.events()).hasSizeGreaterThan(2));
        return call;
    }

    /** An orphan that has exited stays a zombie where nothing reaps it, as in a container. A zombie has no command. */
    private static boolean runs(ProcessHandle process) {
        return process.isAlive() && process.info().command().isPresent();
    }
}
