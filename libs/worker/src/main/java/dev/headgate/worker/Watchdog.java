package dev.headgate.worker;

import dev.headgate.engine.Engine;
import java.time.Duration;
import java.util.function.BiConsumer;
import org.jboss.logging.Logger;

/** Tells a stuck engine from a busy one: a step is stuck once it has taken many times what its size predicts. */
final class Watchdog {
    private static final Logger LOG = Logger.getLogger(Watchdog.class);
    private static final Duration TICK = Duration.ofMillis(500);
    private static final double LEAST_PATIENCE_SECONDS = 10;
    private static final double PATIENCE_PER_EXPECTED_SECOND = 20;

    /** Routers hear of a step much sooner than they should give up on it, so that they can say what holds requests up. */
    private static final double LEAST_REPORTED_SECONDS = 3;

    private static final double REPORTED_PER_EXPECTED_SECOND = 5;

    private final BiConsumer<Duration, Runnable> scheduler;
    private final Engine engine;
    private final double timeoutSeconds;
    private final Runnable onHopeless;
    private long watchedTurn;
    private long ticksInTurn;
    private volatile boolean stuck;
    private volatile int reportedSeconds;

    Watchdog(BiConsumer<Duration, Runnable> scheduler, Engine engine, Duration timeout, Runnable onHopeless) {
        this.scheduler = scheduler;
        this.engine = engine;
        this.timeoutSeconds = timeout.toMillis() / 1e3;
        this.onHopeless = onHopeless;
    }

    boolean stuck() {
        return stuck;
    }

    int reportedSeconds() {
        return reportedSeconds;
    }

    // Counts ticks instead of reading the clock, so that a pause of the whole process is not blamed on the engine.
    void tick() {
        Engine.Pulse pulse = engine.pulse();
        ticksInTurn = pulse.busy() && pulse.turn() == watchedTurn ? ticksInTurn + 1 : 0;
        watchedTurn = pulse.turn();
        double seconds = ticksInTurn * TICK.toMillis() / 1e3;
        boolean overdue = seconds
                > Math.max(
                        Math.min(LEAST_PATIENCE_SECONDS, timeoutSeconds),
                        PATIENCE_PER_EXPECTED_SECOND * pulse.expectedSeconds());
        if (overdue && !stuck) {
            LOG.errorf("The engine is stuck: a step of %.2f s has run for %.0f s", pulse.expectedSeconds(), seconds);
        } else if (stuck && !overdue) {
            LOG.info("The engine runs again");
        }
        stuck = overdue;
        boolean late =
                seconds >= Math.max(LEAST_REPORTED_SECONDS, REPORTED_PER_EXPECTED_SECOND * pulse.expectedSeconds());
        reportedSeconds = late ? (int) seconds : 0;
        if (overdue && seconds >= timeoutSeconds) {
            onHopeless.run();
        } else {
            scheduler.accept(TICK, this::tick);
        }
    }
}
