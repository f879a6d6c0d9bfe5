package dev.headgate.e2e.engines;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Poll;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletionException;
import java.util.concurrent.locks.LockSupport;

/** A real engine that serves SmolLM2-135M-Instruct on loopback, with one thread. */
public abstract class RealEngine implements AutoCloseable {
    /** The name that both engines list. */
    public static final String MODEL = "smollm2:135m";

    /** A streamed chat that counts on for thousands of tokens, since Ollama has no {@code ignore_eos}. */
    public static final String LONG_CHAT = Wire.json("""
            {model:%s, temperature:0, max_tokens:3000, stream:true, messages:[
              {role:'user', content:'Count to 1000.'},
              {role:'assistant', content:'101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112,'}]}""", MODEL).toString();

    static final String GGUF = "models/SmolLM2-135M-Instruct-Q8_0.gguf";

    private final Endpoint endpoint = Endpoint.free();
    private Command command;

    /** A file that {@code scripts/engines-check} installs. */
    static String tool(String path) {
        Path file = Checkout.ROOT.resolve(".tools").resolve(path);
        assertThat(file).as("installed by scripts/engines-check").exists();
        return file.toString();
    }

    /** Waits for a 200, and fails at once if the program exits. */
    static void awaitReady(Command command, Endpoint endpoint, String path) {
        Poll.eventually(() -> {
            if (!command.isAlive()) {
                throw new IllegalStateException("it exited, after this output:\n" + command.output());
            }
            try {
                assertThat(endpoint.get(path).status()).as(command::output).isEqualTo(200);
            } catch (CompletionException e) {
                throw new AssertionError(command.output(), e);
            }
        });
    }

    final void run(List<String> line, String readyPath) {
        command = Command.program(line.toArray(String[]::new));
        awaitReady(command, endpoint, readyPath);
    }

    public Endpoint endpoint() {
        return endpoint;
    }

    public URI url() {
        return endpoint.url();
    }

    public Command command() {
        return command;
    }

    /** Whether all its slots are free. */
    public abstract boolean isIdle();

    /** Gives up long before {@link #LONG_CHAT} would have ended by itself. */
    public void awaitIdle() {
        Poll.eventually(Duration.ofSeconds(10), () -> {
            // Each look restarts the second of quiet after which llama-server notices a hang-up.
            LockSupport.parkNanos(Duration.ofMillis(2500).toNanos());
            assertThat(isIdle()).as("idle").isTrue();
        });
    }

    /** Sends SIGKILL to it and to what it has started, and waits for its end. */
    public void kill() {
        command.close();
    }

    @Override
    public void close() {
        kill();
    }
}
