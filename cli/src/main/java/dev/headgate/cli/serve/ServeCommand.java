package dev.headgate.cli.serve;

import dev.headgate.cli.serve.Supervisor.Outcome;
import dev.headgate.launch.Command;
import dev.headgate.launch.DeviceKind;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.LiveSettings;
import dev.headgate.launch.Settings;
import dev.headgate.launch.Signals;
import dev.headgate.launch.StartupException;
import java.io.Console;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Connects a {@link Supervisor} to this process: its command line, its signals and its exit status. */
public final class ServeCommand {
    /** Longer than the supervisor takes, after the grace period, to kill both the router and the workers. */
    private static final Duration SHUTDOWN_MARGIN = Duration.ofSeconds(40);

    private ServeCommand() {}

    /** Returns the exit status. */
    public static int run(String[] args) throws InterruptedException {
        try {
            Optional<Settings> settings = Launch.parseOrShowHelp(Command.SERVE, args);
            return settings.isEmpty()
                    ? 0
                    : supervise(
                            Stack.plan(
                                    settings.get(),
                                    System.getenv(),
                                    Installation.current()::command,
                                    settings.get().get(Flags.DEVICE) == DeviceKind.CPU ? 0 : Gpus.count()),
                            settings.get());
        } catch (StartupException e) {
            Launch.fail(Command.SERVE, String.valueOf(e.getMessage()));
            return Launch.EXIT_REFUSED;
        }
    }

    static int supervise(Stack stack, Settings settings) throws InterruptedException {
        Output output = new Output(System.out, onTerminal(), settings.get(Flags.LOG_FORMAT), System::nanoTime);
        Supervisor supervisor = new Supervisor(stack, output);
        Duration shutdownLimit = stack.shutdownGrace().plus(stack.persistTime()).plus(SHUTDOWN_MARGIN);
        CompletableFuture<Integer> exitStatus = new CompletableFuture<>();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            supervisor.requestStop();
            // Left to itself the JVM exits with 128 + the signal, which service managers count as a failure.
            Runtime.getRuntime()
                    .halt(exitStatus
                            .completeOnTimeout(1, shutdownLimit.toSeconds(), TimeUnit.SECONDS)
                            .join());
        }));
        Signals.onCtrlC(supervisor::interrupt);
        Consumer<String> log = line -> output.line("serve", line);
        var live = new LiveSettings(settings, log, log);
        live.onChange(changed -> supervisor.reloadRouter(LiveSettings.message(changed)));
        live.follow();
        int status = 1;
        try {
            status = switch (supervisor.run()) {
                case Outcome.Stopped _ -> 0;
                case Outcome.Failed failed -> {
                    output.eraseProgress();
                    System.err.println(failed.line());
                    yield failed.exitStatus();
                }
            };
            return status;
        } finally {
            exitStatus.complete(status);
        }
    }

    @SuppressWarnings("SystemConsoleNull") // It is null again since JDK 25, when output is redirected.
    private static boolean onTerminal() {
        Console console = System.console();
        return console != null && console.isTerminal() && !"dumb".equals(System.getenv("TERM"));
    }
}
