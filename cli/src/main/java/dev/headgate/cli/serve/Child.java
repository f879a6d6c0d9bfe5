package dev.headgate.cli.serve;

import dev.headgate.launch.Launch;
import java.io.IOException;
import java.io.Reader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One run of a service's process. Its stdin stays open: the child exits when that pipe closes. */
final class Child {
    /**
     * A terminal sends Ctrl-C and hang-ups to every process in the foreground. Children ignore them, so that the
     * supervisor can stop them in order. The shell replaces itself, so the pid is the service's.
     */
    private static final List<String> IGNORING_TERMINAL_SIGNALS =
            List.of("/bin/sh", "-c", "trap '' INT HUP; exec \"$@\"", "sh");

    private static final String INCUBATOR_WARNING = "WARNING: Using incubator modules";
    private static final Duration LAST_OUTPUT_WAIT = Duration.ofSeconds(2);
    private static final Duration KILL_WAIT = Duration.ofSeconds(5);

    private final Service service;
    private final Process process;
    private final Output output;
    private final Thread relay;
    private final long startedNanos = System.nanoTime();
    private volatile @Nullable String refusal;

    /** How a child ended. {@code refusal} is the line in which it said why it would not start. */
    record Exit(int status, Duration uptime, Optional<String> refusal) {
        private static final int SIGNAL_BASE = 128;

        String describe() {
            return status > SIGNAL_BASE
                    ? "was killed by signal " + (status - SIGNAL_BASE)
                    : "exited with status " + status;
        }
    }

    private Child(Service service, Process process, Output output) {
        this.service = service;
        this.process = process;
        this.output = output;
        this.relay =
                Thread.ofPlatform().daemon().name(service.name() + "-output").unstarted(this::relayOutput);
    }

    static Child start(Service service, Output output, Runnable onExit) throws IOException {
        List<String> command = new ArrayList<>(IGNORING_TERMINAL_SIGNALS);
        command.addAll(service.command());
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().clear();
        builder.environment().putAll(service.environment());
        Child child = new Child(service, builder.start(), output);
        child.relay.start();
        var _ = child.process.onExit().thenRun(onExit);
        return child;
    }

    /** Empty while the process runs. */
    Optional<Exit> exit() throws InterruptedException {
        if (process.isAlive()) {
            return Optional.empty();
        }
        Duration uptime = Duration.ofNanos(System.nanoTime() - startedNanos);
        awaitLastOutput();
        return Optional.of(new Exit(process.exitValue(), uptime, Optional.ofNullable(refusal)));
    }

    void awaitLastOutput() throws InterruptedException {
        relay.join(LAST_OUTPUT_WAIT);
    }

    /** Sends SIGTERM to all, and SIGKILL to those that outlive the grace period. */
    static void stopAll(List<Child> children, Duration grace) throws InterruptedException {
        // Process.destroy would also close stdin, which the child takes for the death of its parent.
        children.forEach(child -> child.process.toHandle().destroy());
        awaitAll(children, grace);
        children.forEach(Child::kill);
        awaitAll(children, KILL_WAIT);
    }

    void send(String line) {
        try {
            process.outputWriter().append(line).append('\n').flush();
        } catch (IOException _) {
            // It has exited, and its restart gets the same in its environment.
        }
    }

    void kill() {
        process.toHandle().destroyForcibly();
    }

    private static void awaitAll(List<Child> children, Duration limit) throws InterruptedException {
        long deadlineNanos = System.nanoTime() + limit.toNanos();
        for (Child child : children) {
            child.process.waitFor(Duration.ofNanos(deadlineNanos - System.nanoTime()));
        }
    }

    private void relayOutput() {
        try (Reader in = process.inputReader()) {
            LineSplitter.split(in, this::relayLine, frame -> output.progress(service.name(), frame));
        } catch (IOException e) {
            output.line("serve", "lost the output of " + service.name() + ": " + e.getMessage());
        }
    }

    private void relayLine(String line) {
        if (line.startsWith(Launch.failurePrefix(service.role().command()))) {
            // Held back: every child may be about to say the same, and the user should read it once.
            refusal = line;
        } else if (!line.startsWith(INCUBATOR_WARNING)) {
            output.line(service.name(), line);
        }
    }
}
