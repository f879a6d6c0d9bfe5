package dev.headgate.worker.shell;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.Ports;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import io.quarkus.runtime.Quarkus;

/** The body of both workers' {@code main}. */
public final class WorkerMain {
    private WorkerMain() {}

    public static void run(Role role, String[] args) {
        Settings settings = Launch.prepare(role, args);
        String host = settings.get(Flags.HOST);
        if (settings.get(Flags.CLUSTER_SECRET).isEmpty() && !Ports.isLoopback(host)) {
            Launch.fail(
                    role,
                    "--host " + host + " lets other machines reach this worker, so it needs a cluster secret; set "
                            + Flags.CLUSTER_SECRET.variable() + " to the same value on every service");
            System.exit(Launch.EXIT_REFUSED);
        }
        Quarkus.run();
    }
}
