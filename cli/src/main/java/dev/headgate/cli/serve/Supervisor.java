package dev.headgate.cli.serve;

import static java.util.stream.Collectors.joining;

import dev.headgate.launch.Command;
import dev.headgate.launch.Launch;
import dev.headgate.launch.LiveSettings;
import dev.headgate.launch.Role;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a stack running. Until the stack has been ready once, a child's exit means that the settings are wrong, and
 * ends everything; after that it means a crash, and the child is restarted.
 */
final class Supervisor {
    sealed interface Outcome {
        /** Stopped on request. */
        record Stopped() implements Outcome {}

        /** Never became ready; {@code line} tells the user why. */
        record Failed(String line, int exitStatus) implements Outcome {}
    }

    private static final String SELF = "serve";
    private static final Duration READINESS_POLL = Duration.ofMillis(100);
    private static final Duration WAITING_NOTICE_INTERVAL = Duration.ofMinutes(1);
    private static final Duration LONGEST_SLEEP = Duration.ofSeconds(10);

    /** What a service with no request left gets between SIGTERM and SIGKILL. */
    private static final Duration EXIT_TIME = Duration.ofSeconds(10);

    /** A service's place in the stack: either it has a process, or it waits for its restart. */
    private static final class Slot {
        volatile Service service;
        final Backoff backoff = new Backoff();

        volatile @Nullable Child child;

        long restartAtNanos;

        Slot(Service service) {
            this.service = service;
        }

        Optional<Child.Exit> exit() throws InterruptedException {
            return child == null ? Optional.empty() : child.exit();
        }
    }

    private final Stack stack;
    private final Output output;
    private final List<Slot> slots;
    private final Semaphore wakeUps = new Semaphore(0);
    private final CompletableFuture<Boolean> impatience = new CompletableFuture<>();
    private volatile boolean stopRequested;

    Supervisor(Stack stack, Output output) {
        this.stack = stack;
        this.output = output;
        this.slots = stack.services().stream().map(Slot::new).toList();
    }

    /** Returns once every child has ended. */
    Outcome run() throws InterruptedException {
        try {
            Optional<Outcome> failure = startUp();
            if (failure.isPresent()) {
                return failure.get();
            }
            while (!stopRequested) {
                sleep(restartTheDead());
            }
            drainRouter();
            if (stack.persistTime().isPositive()) {
                stop(role -> role != Role.ROUTER, stack.persistTime());
            }
            return new Outcome.Stopped();
        } finally {
            output.mute();
            Child.stopAll(children(role -> role == Role.ROUTER), EXIT_TIME);
            Child.stopAll(children(role -> role != Role.ROUTER), EXIT_TIME);
        }
    }

    /** May be called from any thread. */
    void requestStop() {
        stopRequested = true;
        wakeUps.release();
    }

    /** Tells the router of new keys and tenants, which also hold if it restarts. May be called from any thread. */
    void reloadRouter(String message) {
        Slot slot = slots.getLast();
        Child router;
        synchronized (slot) {
            slot.service = slot.service.with(LiveSettings.environmentAfter(message, slot.service.environment()));
            router = slot.child;
        }
        if (router != null) {
            router.send(message);
        }
    }

    /** Ctrl-C. The first asks for a stop, and one during a stop ends the requests under way. */
    synchronized void interrupt() {
        if (stopRequested) {
            impatience.complete(true);
        }
        requestStop();
    }

    /** Lets the router finish its requests, and log them, while the workers still run. */
    private void drainRouter() throws InterruptedException {
        String notice = "stopping; requests under way have "
                + stack.shutdownGrace().toSeconds() + " s to finish, unless Ctrl-C ends them";
        // On a thread of its own, so that a reader of our output that has stalled cannot hold up the stop.
        Thread.ofPlatform().daemon().start(() -> output.line(SELF, notice));
        stop(role -> role == Role.ROUTER, stack.shutdownGrace());
    }

    /** Gives services time for their last work, and shows what they say of it. A second Ctrl-C ends that. */
    private void stop(Predicate<Role> roles, Duration grace) throws InterruptedException {
        List<Child> stopping = children(roles);
        var _ = impatience.thenRun(() -> stopping.forEach(Child::kill));
        Child.stopAll(stopping, grace.plus(EXIT_TIME));
        for (Child child : stopping) {
            child.awaitLastOutput();
        }
    }

    /** Has no deadline, as a download may take hours, but keeps saying whom it waits for. */
    private Optional<Outcome> startUp() throws InterruptedException {
        for (Slot slot : slots) {
            try {
                start(slot);
            } catch (IOException e) {
                return Optional.of(failed("cannot start " + slot.service.name() + ": " + e.getMessage()));
            }
        }
        long noticeAtNanos = System.nanoTime() + WAITING_NOTICE_INTERVAL.toNanos();
        while (!stopRequested) {
            for (Slot slot : slots) {
                Optional<Child.Exit> exit = slot.exit();
                if (exit.isPresent() && !stopRequested) {
                    return Optional.of(failedToStart(slot.service, exit.get()));
                }
            }
            if (stack.router().isHealthy()) {
                output.line(SELF, "Headgate is ready at " + stack.router().url());
                break;
            }
            if (System.nanoTime() - noticeAtNanos >= 0) {
                noticeAtNanos += WAITING_NOTICE_INTERVAL.toNanos();
                output.line(SELF, "still waiting for " + unhealthyServices());
            }
            sleep(READINESS_POLL.toNanos());
        }
        return Optional.empty();
    }

    private String unhealthyServices() {
        return stack.services().stream()
                .filter(service -> service.role() == Role.ROUTER || !service.isHealthy())
                .map(Service::name)
                .collect(joining(", "));
    }

    private static Outcome failedToStart(Service service, Child.Exit exit) {
        return exit.refusal()
                .<Outcome>map(line -> new Outcome.Failed(line, Launch.EXIT_REFUSED))
                .orElseGet(() -> failed(service.name() + " " + exit.describe() + " during start-up"));
    }

    private static Outcome failed(String reason) {
        return new Outcome.Failed(Launch.failurePrefix(Command.SERVE) + reason, 1);
    }

    /** Returns the nanoseconds until it next has work, unless a child exits sooner. */
    private long restartTheDead() throws InterruptedException {
        long sleepNanos = LONGEST_SLEEP.toNanos();
        for (Slot slot : slots) {
            slot.exit().ifPresent(exit -> {
                exit.refusal().ifPresent(line -> output.line(slot.service.name(), line));
                scheduleRestart(slot, exit.describe(), exit.uptime());
            });
            if (slot.child == null && System.nanoTime() - slot.restartAtNanos >= 0) {
                try {
                    start(slot);
                } catch (IOException e) {
                    scheduleRestart(slot, "could not be started (" + e.getMessage() + ")", Duration.ZERO);
                }
            }
            if (slot.child == null) {
                sleepNanos = Math.min(sleepNanos, slot.restartAtNanos - System.nanoTime());
            }
        }
        return sleepNanos;
    }

    private void scheduleRestart(Slot slot, String whatHappened, Duration uptime) {
        Duration delay = slot.backoff.afterUptime(uptime);
        slot.child = null;
        slot.restartAtNanos = System.nanoTime() + delay.toNanos();
        output.line(
                SELF,
                String.format(
                        Locale.ROOT,
                        "%s %s; restarting it in %.2f s",
                        slot.service.name(),
                        whatHappened,
                        delay.toMillis() / 1e3));
    }

    private void start(Slot slot) throws IOException {
        synchronized (slot) {
            slot.child = Child.start(slot.service, output, wakeUps::release);
        }
    }

    private List<Child> children(Predicate<Role> roles) {
        return slots.stream()
                .filter(slot -> roles.test(slot.service.role()))
                .flatMap(slot -> Optional.ofNullable(slot.child).stream())
                .toList();
    }

    private void sleep(long nanos) throws InterruptedException {
        var _ = wakeUps.tryAcquire(nanos, TimeUnit.NANOSECONDS);
    }
}
