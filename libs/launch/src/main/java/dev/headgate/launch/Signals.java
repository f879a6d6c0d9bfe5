package dev.headgate.launch;

import java.io.FileInputStream;
import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;

/** Hears every signal of a kind, where a shutdown hook hears only the first, and cannot go on afterwards. */
public final class Signals {
    private static final int HUNG_UP_STATUS = 129;

    private Signals() {}

    public static void onCtrlC(Runnable action) {
        onEach("INT", action);
    }

    /** A terminal that closes sends SIGHUP too, and that still stops the process. */
    static void onHangUp(Runnable action) {
        boolean hadTerminal = hasTerminal();
        onEach("HUP", () -> {
            if (hadTerminal && !hasTerminal()) {
                System.exit(HUNG_UP_STATUS);
            }
            action.run();
        });
    }

    private static boolean hasTerminal() {
        try (var _ = new FileInputStream("/dev/tty")) {
            return true;
        } catch (IOException _) {
            return false;
        }
    }

    /** The JDK's only API for signals is one that it may drop. */
    private static void onEach(String name, Runnable action) {
        InvocationHandler run = (_, _, _) -> {
            action.run();
            return true; // Dropped, since the one method is void.
        };
        try {
            Class<?> signal = Class.forName("sun.misc.Signal");
            Class<?> handler = Class.forName("sun.misc.SignalHandler");
            signal.getMethod("handle", signal, handler)
                    .invoke(
                            null,
                            signal.getConstructor(String.class).newInstance(name),
                            Proxy.newProxyInstance(Signals.class.getClassLoader(), new Class<?>[] {handler}, run));
        } catch (ReflectiveOperationException _) {
            // The signal then starts the JVM's shutdown, as usual.
        }
    }
}
