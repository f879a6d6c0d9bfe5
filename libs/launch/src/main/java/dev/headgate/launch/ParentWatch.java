package dev.headgate.launch;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Ends this process with its parent. The parent holds our stdin open, and even SIGKILL closes that pipe.
 * Each line on it is a message, which outdates those before it.
 */
final class ParentWatch {
    private static final Duration SHUTDOWN_GRACE = Duration.ofSeconds(5);

    private static @Nullable String latest;
    private static Consumer<String> listener = _ -> {};

    private ParentWatch() {}

    /** It first hears the message that came before it, if any did. */
    static synchronized void onMessage(Consumer<String> newListener) {
        listener = newListener;
        if (latest != null) {
            listener.accept(latest);
        }
    }

    private static synchronized void deliver(String message) {
        latest = message;
        listener.accept(message);
    }

    static void start() {
        Thread.ofPlatform().daemon().name("parent-watch").start(() -> {
            awaitEndOfInput();
            // System.exit waits for shutdown hooks, and nobody is left to kill us if one hangs.
            Thread.ofPlatform().daemon().name("parent-watch-halt").start(ParentWatch::haltAfterGrace);
            System.exit(0);
        });
    }

    private static void awaitEndOfInput() {
        try {
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII))
                    .lines()
                    .forEach(ParentWatch::deliver);
        } catch (UncheckedIOException _) {
            // A broken pipe means the same as a closed one.
        }
    }

    private static void haltAfterGrace() {
        try {
            Thread.sleep(SHUTDOWN_GRACE);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
        Runtime.getRuntime().halt(1);
    }
}
