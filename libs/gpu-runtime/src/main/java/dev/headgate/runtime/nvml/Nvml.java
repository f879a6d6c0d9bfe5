package dev.headgate.runtime.nvml;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** The library itself, called directly: the presets' binding would load the CUDA runtime first, also on a host with none. */
@SuppressWarnings("restricted")
final class Nvml {
    private static final int SUCCESS = 0;

    private final SymbolLookup library;
    private final Map<String, MethodHandle> functions = new ConcurrentHashMap<>();

    private Nvml(SymbolLookup library) {
        this.library = library;
    }

    static Optional<Nvml> open() {
        try {
            var nvml = new Nvml(SymbolLookup.libraryLookup("libnvidia-ml.so.1", Arena.global()));
            return nvml.call("nvmlInit_v2") ? Optional.of(nvml) : Optional.empty();
        } catch (IllegalArgumentException _) {
            return Optional.empty();
        }
    }

    boolean has(String function) {
        return library.find(function).isPresent();
    }

    /** Whether the function exists and succeeded. Each argument is an {@code Integer} or a pointer. */
    boolean call(String function, Object... arguments) {
        if (!has(function)) {
            return false;
        }
        MethodHandle handle = functions.computeIfAbsent(
                function,
                _ -> Linker.nativeLinker()
                        .downcallHandle(
                                library.findOrThrow(function),
                                FunctionDescriptor.of(
                                        ValueLayout.JAVA_INT,
                                        Stream.of(arguments)
                                                .map(argument -> argument instanceof Integer
                                                        ? ValueLayout.JAVA_INT
                                                        : ValueLayout.ADDRESS)
                                                .toArray(ValueLayout[]::new))));
        try {
            return (Integer) handle.invokeWithArguments(arguments) == SUCCESS;
        } catch (Throwable e) {
            throw new IllegalStateException(function + " could not be called", e);
        }
    }
}
