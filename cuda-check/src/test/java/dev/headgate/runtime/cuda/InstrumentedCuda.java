package dev.headgate.runtime.cuda;

import java.lang.reflect.InvocationTargetException;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** A GPU whose calls are counted, by method and by kernel, and can be made to fail. */
final class InstrumentedCuda {
    final Map<String, Integer> calls = new ConcurrentHashMap<>();
    final Cuda cuda;
    volatile String failing = "";

    /** This call does not return until {@link #released} is completed. */
    volatile String hanging = "";

    final CompletableFuture<Void> released = new CompletableFuture<>();

    /** This call does nothing. */
    volatile String lost = "";

    /** Makes the card look this small, if set. */
    int multiprocessors;

    private static final Map<Cuda, Cuda> REAL = Collections.synchronizedMap(new IdentityHashMap<>());

    private final Map<Object, String> kernels = new ConcurrentHashMap<>();

    InstrumentedCuda(Cuda real) {
        cuda = (Cuda) java.lang.reflect.Proxy.newProxyInstance(
                Cuda.class.getClassLoader(), new Class<?>[] {Cuda.class}, (_, method, arguments) -> {
                    String name = method.getName().equals("launch") ? kernels.get(arguments[0]) : method.getName();
                    calls.merge(name, 1, Integer::sum);
                    if (name.equals(hanging)) {
                        released.join();
                    }
                    if (name.equals(lost)) {
                        return null;
                    }
                    if (name.equals(failing)) {
                        throw new CudaException(name + " failed: CUDA_ERROR_ILLEGAL_ADDRESS");
                    }
                    try {
                        Object result = method.invoke(
                                real,
                                arguments == null
                                        ? null
                                        : Stream.of(arguments)
                                                .map(InstrumentedCuda::unwrapped)
                                                .toArray());
                        if (name.equals("function")) {
                            kernels.put(result, (String) arguments[1]);
                        }
                        return result instanceof Cuda.Card card && multiprocessors > 0
                                ? new Cuda.Card(
                                        card.name(),
                                        card.architecture(),
                                        multiprocessors,
                                        card.totalBytes(),
                                        card.versions())
                                : result;
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                });
        REAL.put(cuda, real);
    }

    /** A GPU expects its own kind where it is given others. */
    private static Object unwrapped(Object argument) {
        return switch (argument) {
            case Cuda gpu -> REAL.getOrDefault(gpu, gpu);
            case List<?> list -> list.stream().map(InstrumentedCuda::unwrapped).toList();
            case null, default -> argument;
        };
    }
}
