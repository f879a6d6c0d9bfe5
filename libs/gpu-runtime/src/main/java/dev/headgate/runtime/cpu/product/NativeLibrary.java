package dev.headgate.runtime.cpu.product;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.simd.Panels;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** One instruction set's build of {@code kernels.h}. It stays loaded for the life of the process. */
@SuppressWarnings("restricted")
final class NativeLibrary implements KernelSet.Source {
    /** In the order of the C library's {@code enum format}. */
    static final List<String> FORMATS = List.of(
            "BFLOAT16",
            "FLOAT16",
            "FLOAT32",
            "BFLOAT16_PAIRS",
            "SCALED_FLOAT8",
            "INT8",
            "Q8_0",
            "Q4_0",
            "Q4_1",
            "Q5_0",
            "Q5_1",
            "Q4_K",
            "Q5_K",
            "Q6_K",
            "IQ4_NL",
            "IQ4_XS",
            "MXFP4");

    private static final MethodHandle SUPPORTED = function(FunctionDescriptor.of(JAVA_INT));
    private static final MethodHandle PREPARED_BYTES = function(FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT));
    private static final MethodHandle PREPARE =
            function(FunctionDescriptor.ofVoid(JAVA_INT, ADDRESS, JAVA_INT, JAVA_INT, JAVA_INT, ADDRESS));
    private static final MethodHandle MULTIPLY = function(FunctionDescriptor.ofVoid(
            JAVA_INT, ADDRESS, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT, ADDRESS, JAVA_INT));

    private static final MethodHandle ACCUMULATE = function(FunctionDescriptor.ofVoid(
            JAVA_INT, ADDRESS, JAVA_INT, JAVA_LONG, JAVA_INT, ADDRESS, JAVA_INT, JAVA_INT, JAVA_LONG));
    private static final int BFLOAT16 = FORMATS.indexOf("BFLOAT16");
    private static final int FLOAT32 = FORMATS.indexOf("FLOAT32");

    final InstructionSet set;
    private final MemorySegment accumulate;

    private final MemorySegment supported;
    private final MemorySegment preparedBytes;
    private final MemorySegment prepare;
    private final MemorySegment multiply;

    private NativeLibrary(InstructionSet set, SymbolLookup symbols) {
        this.set = set;
        this.accumulate = symbols.findOrThrow("headgate_accumulate");
        this.supported = symbols.findOrThrow("headgate_supported");
        this.preparedBytes = symbols.findOrThrow("headgate_prepared_bytes");
        this.prepare = symbols.findOrThrow("headgate_prepare");
        this.multiply = symbols.findOrThrow("headgate_multiply");
    }

    /** Empty if the build has none for this set. */
    static Optional<NativeLibrary> load(InstructionSet set) throws IOException {
        try (InputStream built = NativeLibrary.class.getResourceAsStream(set + ".so")) {
            if (built == null) {
                return Optional.empty();
            }
            Path file = Files.createTempFile("headgate-" + set + "-", ".so");
            try {
                Files.write(file, built.readAllBytes());
                return Optional.of(new NativeLibrary(set, SymbolLookup.libraryLookup(file, Arena.global())));
            } catch (IllegalArgumentException e) {
                throw new IOException(file.getParent() + " forbids executables, or the build is for another system", e);
            } finally {
                Files.delete(file);
            }
        }
    }

    boolean runsHere() {
        try {
            return (int) SUPPORTED.invokeExact(supported) != 0;
        } catch (Throwable e) {
            throw failed(e);
        }
    }

    @Override
    public String name() {
        return set.toString();
    }

    @Override
    public Optional<ProductKernel> kernelFor(ProductKernel twin) {
        int format = FORMATS.indexOf(twin.layout().name());
        return set.hasKernelFor(twin)
                ? Optional.of(new Kernel(this, format, twin.layout(), twin.numerics()))
                : Optional.empty();
    }

    @Override
    public Optional<PanelKernel> panelKernel() {
        return Optional.of((type, in, inAt, rows, panel, depth, out, outAt, outStride, resume, upcoming) -> {
            MemorySegment from = Kernel.checked(new ProductKernel.Rows(in, inAt, Panels.IN_STRIDE), rows, depth);
            MemorySegment to = Kernel.checked(new ProductKernel.Rows(out, outAt, outStride), rows, Panels.COLUMNS);
            int format = type == ElementType.BFLOAT16 ? BFLOAT16 : FLOAT32;
            int resumes = resume ? 1 : 0;
            try {
                ACCUMULATE.invokeExact(accumulate, format, from, rows, panel, depth, to, outStride, resumes, upcoming);
            } catch (Throwable e) {
                throw failed(e);
            }
        });
    }

    /** Critical, so that it reads the heap in place. A call holds up the collector, so it covers a few panels at most. */
    private static MethodHandle function(FunctionDescriptor signature) {
        return Linker.nativeLinker().downcallHandle(signature, Linker.Option.critical(true));
    }

    private static IllegalStateException failed(Throwable cause) {
        return new IllegalStateException("a call into the kernels failed", cause);
    }

    private record Kernel(NativeLibrary library, int format, PanelLayout layout, String numerics)
            implements ProductKernel {
        @Override
        public int preparedFloats(int rows, int inputs) {
            try {
                return rows * ((int) PREPARED_BYTES.invokeExact(library.preparedBytes, format, inputs) / Float.BYTES);
            } catch (Throwable e) {
                throw failed(e);
            }
        }

        @Override
        public void prepare(Rows in, int rows, int inputs, float[] prepared) {
            MemorySegment from = checked(in, rows, inputs);
            MemorySegment to = checked(prepared, rows, inputs);
            try {
                PREPARE.invokeExact(library.prepare, format, from, in.stride(), rows, inputs, to);
            } catch (Throwable e) {
                throw failed(e);
            }
        }

        @Override
        public void multiply(
                float[] prepared, int rows, int inputs, long panels, int outputs, Rows out, Scratch scratch) {
            MemorySegment from = checked(prepared, rows, inputs);
            MemorySegment to = checked(out, rows, outputs);
            long panelBytes = layout.panelBytes(inputs);
            try {
                MULTIPLY.invokeExact(
                        library.multiply, format, from, rows, inputs, panels, panelBytes, outputs, to, out.stride());
            } catch (Throwable e) {
                throw failed(e);
            }
        }

        private MemorySegment checked(float[] prepared, int rows, int inputs) {
            Objects.checkIndex(rows - 1, MAX_ROWS);
            return MemorySegment.ofArray(prepared).asSlice(0, (long) preparedFloats(rows, inputs) * Float.BYTES);
        }

        private static MemorySegment checked(Rows rows, int count, int width) {
            long floats = (count - 1L) * rows.stride() + width;
            return MemorySegment.ofArray(rows.values())
                    .asSlice((long) rows.first() * Float.BYTES, floats * Float.BYTES);
        }
    }
}
