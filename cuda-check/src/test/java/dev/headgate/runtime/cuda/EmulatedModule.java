package dev.headgate.runtime.cuda;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A kernel file built by g++, and kept on disk from run to run. */
final class EmulatedModule {
    private static final Pattern KERNEL = Pattern.compile("KERNEL\\((\\w+)\\)\\s+(\\w+)\\(");
    private static final List<String> ERRORS =
            List.of("", "deadlock", "more threads than its launch bound", "a wrong number of arguments");
    private static final List<String> FLAGS = Boolean.getBoolean("headgate.sanitize")
            ? List.of("-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
            : List.of("-O2");
    private static final List<String> COUNTING_FLAGS = List.of(
            "-O2", "-DCOUNTING", "-fsanitize=kernel-address", "--param=asan-instrumentation-with-call-threshold=0");
    private static final String HOOKS = "counting.cuh";

    @SuppressWarnings("restricted")
    private static final MethodHandle LAUNCH = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.ADDRESS, ValueLayout.ADDRESS));

    private final SymbolLookup library;

    EmulatedModule(KernelSource source) {
        this(source, FLAGS);
    }

    /** Its kernels count their accesses to memory, and do not multiply. */
    static EmulatedModule counting(KernelSource source) {
        return new EmulatedModule(source, COUNTING_FLAGS);
    }

    @SuppressWarnings("restricted")
    private EmulatedModule(KernelSource source, List<String> flags) {
        String intrinsics = KernelSource.read("emulated_intrinsics.cuh");
        Path file = Gpus.WORK.resolve(source.cacheKey(flags + intrinsics + KernelSource.read(HOOKS)) + ".so");
        try {
            // Ranks load the same module at once.
            synchronized (KERNEL) {
                if (!Files.exists(file)) {
                    build(source, intrinsics, flags, file);
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        library = SymbolLookup.libraryLookup(file, Arena.global());
    }

    private static void build(KernelSource source, String intrinsics, List<String> flags, Path library)
            throws IOException {
        Path folder = Files.createTempDirectory(Files.createDirectories(Gpus.WORK), "build");
        for (String header : KernelSource.HEADERS) {
            Files.writeString(
                    folder.resolve(header), header.equals("intrinsics.cuh") ? intrinsics : KernelSource.read(header));
        }
        Files.writeString(folder.resolve(HOOKS), KernelSource.read(HOOKS));
        String text = KernelSource.read(source.file());
        String exports = KERNEL.matcher(text)
                .results()
                .map(kernel -> "EXPORT(" + kernel.group(2) + ", " + kernel.group(1) + ")\n")
                .distinct() // A kernel may have a version for tensor cores and one without, or only the first.
                .filter(export ->
                        !export.contains("multiply_tiles") || source.options().contains("-DTENSOR_CORES=1"))
                .collect(Collectors.joining());
        Path main = Files.writeString(folder.resolve(source.file()), text + exports);
        Path built = folder.resolve("built.so");
        List<String> command = new ArrayList<>(List.of(
                "g++",
                "-x",
                "c++",
                "-shared",
                "-fPIC",
                "-fno-strict-aliasing",
                "-fno-gnu-unique",
                "-fcf-protection=none",
                "-I" + folder));
        command.addAll(flags);
        command.addAll(source.options());
        command.addAll(List.of("-o", built.toString(), main.toString()));
        Tools.run(command);
        Files.move(built, library, StandardCopyOption.ATOMIC_MOVE);
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file : files.toList()) {
                Files.delete(file);
            }
        }
        Files.delete(folder);
    }

    long function(String name) {
        return library.find("launch_" + name)
                .orElseThrow(() -> new CudaException("no kernel is named " + name))
                .address();
    }

    /** One at a time, since a library's fibers and shared memory are static. */
    static synchronized void run(long function, Cuda.Grid grid, long[] arguments, boolean backwards) {
        int status;
        try (Arena arena = Arena.ofConfined()) {
            status = (int) LAUNCH.invokeExact(
                    MemorySegment.ofAddress(function),
                    arena.allocateFrom(
                            ValueLayout.JAVA_INT,
                            grid.x(),
                            grid.y(),
                            grid.z(),
                            grid.threads(),
                            arguments.length,
                            backwards ? 1 : 0),
                    arena.allocateFrom(ValueLayout.JAVA_LONG, arguments));
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
        if (status != 0) {
            throw new CudaException("a kernel failed: " + ERRORS.get(status));
        }
    }
}
