package dev.headgate.launch;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/**
 * Lets refusals, probes and heartbeats have a core at once while long work uses them all. Only Linux keeps a niceness for
 * each thread, and Java's own priorities do nothing there.
 */
public final class Niceness {
    private static final boolean LINUX = System.getProperty("os.name").equals("Linux");
    private static final int PRIO_PROCESS = 0;
    private static final int THIS_THREAD = 0;
    private static final int KERNELS = 5;
    private static final int SPARE_TIME = 19;

    private Niceness() {}

    /** For the thread that makes the kernels' threads, which inherit it. */
    public static void lowerForKernels() {
        if (LINUX) {
            raise(THIS_THREAD, KERNELS);
        }
    }

    /** A worker's compiler ranks with the kernels and no lower, since they wait for it. */
    static void lowerOptimizingCompiler(Role role) {
        if (!LINUX) {
            return;
        }
        try (Stream<Path> threads = Files.list(Path.of("/proc/self/task"))) {
            threads.filter(Niceness::isOptimizingCompiler)
                    .forEach(thread -> raise(
                            Integer.parseInt(thread.getFileName().toString()),
                            role == Role.ROUTER ? SPARE_TIME : KERNELS));
        } catch (IOException _) {
            // Without /proc it keeps its priority, which costs only time.
        }
    }

    private static boolean isOptimizingCompiler(Path thread) {
        try {
            return Files.readString(thread.resolve("comm")).startsWith("C2 Compiler");
        } catch (IOException _) {
            // It has ended since it was listed.
            return false;
        }
    }

    private static void raise(int thread, int by) {
        try {
            int niceness = (int) function("getpriority", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT))
                    .invokeExact(PRIO_PROCESS, thread);
            int _ = (int) function("setpriority", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT))
                    .invokeExact(PRIO_PROCESS, thread, niceness + by);
        } catch (Throwable e) {
            System.getLogger(Niceness.class.getName()).log(System.Logger.Level.DEBUG, "A thread keeps its priority", e);
        }
    }

    @SuppressWarnings("restricted")
    private static MethodHandle function(String name, FunctionDescriptor signature) {
        Linker linker = Linker.nativeLinker();
        return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), signature);
    }
}
