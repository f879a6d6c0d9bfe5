package dev.headgate.worker;

import dev.headgate.protocol.message.Startup;
import java.time.Duration;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Logs a line as each phase of a start begins, and further ones only while it drags on. */
public final class StartupLog implements Consumer<Startup> {
    static final Duration INTERVAL = Duration.ofSeconds(5);

    private final LongSupplier nanoClock;
    private final Consumer<String> log;
    private @Nullable Startup logged;
    private long loggedNanos;

    public StartupLog(LongSupplier nanoClock, Consumer<String> log) {
        this.nanoClock = nanoClock;
        this.log = log;
    }

    @Override
    public synchronized void accept(Startup startup) {
        // A download draws a bar of its own, which a line would break.
        if (startup.phase() == Startup.Phase.DOWNLOAD) {
            return;
        }
        long now = nanoClock.getAsLong();
        String activity = startup.phase() == Startup.Phase.LOAD ? "Loading the weights" : "Warming up";
        if (logged == null || logged.phase() != startup.phase()) {
            log.accept(activity);
        } else if (!startup.equals(logged) && now - loggedNanos >= INTERVAL.toNanos()) {
            log.accept(activity + ": " + startup.percent() + "%");
        } else {
            return;
        }
        logged = startup;
        loggedNanos = now;
    }
}
