package dev.headgate.worker.doctor;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;

/** Runs checks one after another, each within a time limit, and prints a line for each as it ends. */
final class Examination {
    /** Something that only some deployments need is missing. */
    static final class Lack extends RuntimeException {
        private static final long serialVersionUID = 1;

        Lack(String message) {
            super(message);
        }
    }

    private final Duration limit;
    private final Consumer<String> out;
    private int failures;

    Examination(Duration limit, Consumer<String> out) {
        this.limit = limit;
        this.out = out;
    }

    /**
     * @param check returns what it found, or throws what is wrong
     * @return whether it passed
     */
    boolean check(String name, String remedy, Callable<String> check) {
        var task = new FutureTask<>(check);
        // A call that hangs in a driver cannot be stopped, so its thread is left behind.
        Thread.ofPlatform().daemon().name("doctor").start(task);
        try {
            print("ok", name, task.get(limit.toMillis(), TimeUnit.MILLISECONDS));
            return true;
        } catch (TimeoutException | InterruptedException _) {
            fail(name, "it did not end within " + limit.toSeconds() + " s", remedy);
        } catch (ExecutionException e) {
            Throwable cause = requireNonNullElse(e.getCause(), e);
            if (cause instanceof Lack) {
                print("note", name, cause.getMessage() + ". " + remedy);
            } else {
                fail(
                        name,
                        cause instanceof RuntimeException && cause.getMessage() != null
                                ? cause.getMessage()
                                : cause.toString(),
                        remedy);
            }
        }
        return false;
    }

    int failures() {
        return failures;
    }

    private void fail(String name, String problem, String remedy) {
        failures++;
        print("FAILED", name, problem);
        print("", "", remedy);
    }

    private void print(String verdict, String name, String text) {
        out.accept("%-7s%-28s%s".formatted(verdict, name, text.replaceAll("\\s*\\R\\s*", " ")));
    }
}
