package dev.headgate.router;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Launch;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.FileFailures;
import dev.headgate.router.explain.StateFolder;
import io.quarkus.runtime.Quarkus;
import io.quarkus.runtime.annotations.QuarkusMain;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

@QuarkusMain
public final class RouterMain {
    private static volatile @Nullable StateFolder state;

    private RouterMain() {}

    public static void main(String[] args) {
        Settings settings = Launch.prepare(Role.ROUTER, args);
        // Before Quarkus starts, so that a folder that cannot be used is refused in one line.
        settings.get(Flags.STATE_DIR).ifPresent(RouterMain::openState);
        Quarkus.run();
    }

    static @Nullable StateFolder state() {
        return state;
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
