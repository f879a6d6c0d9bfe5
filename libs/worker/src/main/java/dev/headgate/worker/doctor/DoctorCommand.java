package dev.headgate.worker.doctor;

import dev.headgate.launch.Command;
import dev.headgate.launch.DeviceKind;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.runtime.cuda.Cuda;
import dev.headgate.runtime.cuda.NvidiaCuda;
import dev.headgate.worker.boot.BackendLoader;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/** {@code headgate doctor}. It exits with 1 if a check fails. */
public final class DoctorCommand {
    private static final Duration LIMIT = Duration.ofMinutes(2);

    private DoctorCommand() {}

    public static void main(String[] args) {
        try {
            Optional<Settings> settings = Launch.parseOrShowHelp(Command.DOCTOR, args);
            // As a worker of several ranks would have it.
            NvidiaCuda.loadEagerly();
            boolean passed =
                    settings.isEmpty() || examine(settings.get(), BackendLoader::openGpu, LIMIT, System.out::println);
            System.exit(passed ? 0 : 1);
        } catch (StartupException e) {
            Launch.fail(Command.DOCTOR, String.valueOf(e.getMessage()));
            System.exit(Launch.EXIT_REFUSED);
        }
    }

    /**
     * @param limit on each check
     * @return whether all passed
     */
    public static boolean examine(Settings settings, IntFunction<Cuda> driver, Duration limit, Consumer<String> out) {
        out.accept("Headgate %s on Java %s, %s %s, %s"
                .formatted(
                        Launch.version(),
                        Runtime.version(),
                        System.getProperty("os.name"),
                        System.getProperty("os.version"),
                        System.getProperty("os.arch")));
        var examination = new Examination(limit, out);
        var gpus = new GpuChecks(examination, driver);
        DeviceKind device = settings.get(Flags.DEVICE);
        int count = device == DeviceKind.CPU ? 0 : gpus.count(device == DeviceKind.CUDA);
        new HostChecks(examination, settings).run(count > 0);
        gpus.run(count);
        out.accept(examination.failures() == 0 ? "No check failed." : "Failed checks: " + examination.failures());
        return examination.failures() == 0;
    }
}
