package dev.headgate.router;

import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.protocol.FileFailures;
import dev.headgate.router.cluster.Topology;
import dev.headgate.router.explain.recording.StateFolder;
import io.quarkus.runtime.Quarkus;
import io.quarkus.runtime.annotations.QuarkusMain;
import io.quarkus.runtime.annotations.RegisterForReflection;
import java.io.IOException;
import java.nio.file.Path;
import java.security.Security;
import org.jspecify.annotations.Nullable;

// Quarkus loads the naming strategy of application.properties by its name.
@RegisterForReflection(targets = PropertyNamingStrategies.SnakeCaseStrategy.class)
@QuarkusMain
public final class RouterMain {
    private static volatile @Nullable StateFolder state;

    private RouterMain() {}

    public static void main(String[] args) {
        // The JDK would remember a DNS answer for 30 s. It reads these at its first lookup, which the first logger
        // makes.
        Security.setProperty("networkaddress.cache.ttl", "1");
        Security.setProperty("networkaddress.cache.negative.ttl", "1");
        Settings settings = Launch.prepare(Role.ROUTER, args);
        // Before Quarkus starts, so that what cannot be used is refused in one line.
        checkTopology(settings);
        settings.get(Flags.STATE_DIR).ifPresent(RouterMain::openState);
        Quarkus.run();
    }

    static @Nullable StateFolder state() {
        return state;
    }

    private static void checkTopology(Settings settings) {
        try {
            Topology.of(settings);
        } catch (StartupException e) {
            Launch.fail(Role.ROUTER, String.valueOf(e.getMessage()));
            System.exit(Launch.EXIT_REFUSED);
        }
    }

    private static void openState(Path folder) {
        try {
            state = StateFolder.open(folder);
        } catch (IOException e) {
            Launch.fail(Role.ROUTER, "--state-dir " + folder + " cannot be used: " + FileFailures.reason(e));
            System.exit(Launch.EXIT_REFUSED);
        }
    }
}
