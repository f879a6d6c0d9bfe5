package dev.headgate.e2e.harness;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** One run of {@code ./headgate}, or of another program. Closing it, or the end of this JVM, kills it and whatever it has started. */
public final class Command implements AutoCloseable {
    private static final Path LOGS = Checkout.ROOT.resolve("e2e/target/logs");

    private final Process process;
    private final Path log;
    private final List<ProcessHandle> descendants = new ArrayList<>();
    private final Thread killAtExit = new Thread(this::killAll);

    private Command(Process process, Path log) {
        this.process = process;
        this.log = log;
        Runtime.getRuntime().addShutdownHook(killAtExit);
    }

    /** A flag and its value may be one argument, as in {@code --threads=1}. */
    public static Command start(String name, List<String> arguments) {
        return start(name, arguments, Map.of());
    }

    public static Command start(String name, List<String> arguments, Map<String, String> variables) {
        List<String> line =
                new ArrayList<>(List.of(Checkout.ROOT.resolve("headgate").toString(), name));
        line.addAll(arguments);
        return start(name, line.toArray(String[]::new), variables);
    }

    /** Another program, from the PATH. */
    public static Command program(String... line) {
        return start(Path.of(line[0]).getFileName().toString(), line, Map.of());
    }

    private static Command start(String name, String[] line, Map<String, String> variables) {
        var builder = new ProcessBuilder(line).redirectErrorStream(true);
        Map<String, String> environment = builder.environment();
        environment
                .keySet()
                .removeIf(variable -> variable.startsWith("HEADGATE_") && !variable.equals("HEADGATE_NATIVE_DIR"));
        environment.put("HEADGATE_SKIP_BUILD", "1");
        environment.put("JAVA_HOME", System.getProperty("java.home"));
        environment.putAll(variables);
        try {
            Path log = Files.createTempFile(Files.createDirectories(LOGS), name + "-", ".log");
            System.out.println(String.join(" ", line) + " > " + log.getFileName());
            return new Command(builder.redirectOutput(log.toFile()).start(), log);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Its stdout and stderr so far. */
    public String output() {
        try {
            return new String(Files.readAllBytes(log), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public boolean isAlive() {
        return process.isAlive();
    }

    public ProcessHandle process() {
        return process.toHandle();
    }

    public List<ProcessHandle> children() {
        return process.children().toList();
    }

    /** Returns the exit status. */
    public int awaitExit() {
        Poll.eventually(() -> assertThat(isAlive())
                .withFailMessage(() -> "still running, after this output:\n" + output())
                .isFalse());
        return process.exitValue();
    }

    /** Sends SIGTERM to this process alone. */
    public void terminate() {
        rememberDescendants();
        process.toHandle().destroy();
    }

    /** Sends SIGKILL to this process alone. */
    public void kill() {
        rememberDescendants();
        process.toHandle().destroyForcibly();
    }

    /** Orphans can no longer be found through their parent. */
    private synchronized void rememberDescendants() {
        if (isAlive()) {
            process.descendants().forEach(descendants::add);
        }
    }

    private synchronized void killAll() {
        kill();
        descendants.forEach(ProcessHandle::destroyForcibly);
        var _ = process.onExit()
                .orTimeout(Poll.PATIENCE.toSeconds(), TimeUnit.SECONDS)
                .join();
    }

    @Override
    public void close() {
        killAll();
        Runtime.getRuntime().removeShutdownHook(killAtExit);
    }
}
