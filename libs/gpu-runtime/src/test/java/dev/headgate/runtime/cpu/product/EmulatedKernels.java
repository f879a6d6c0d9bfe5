package dev.headgate.runtime.cpu.product;

import dev.headgate.runtime.cpu.simd.AddressSpace;
import dev.headgate.runtime.cpu.simd.Panels;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.Optional;

/** An instruction set's kernels in a program that scripts/kernels-check built around driver.c. */
final class EmulatedKernels implements KernelSet.Source, AutoCloseable {
    private final InstructionSet set;
    private final Process driver;

    EmulatedKernels(Path folder, InstructionSet set) throws IOException {
        this.set = set;
        this.driver = new ProcessBuilder(folder.resolve(set.toString()).toString())
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
    }

    @Override
    public String name() {
        return "emulated " + set;
    }

    @Override
    public Optional<ProductKernel> kernelFor(ProductKernel twin) {
        return set.hasKernelFor(twin)
                ? Optional.of(new Remote(twin.layout(), twin.numerics(), driver))
                : Optional.empty();
    }

    @Override
    public Optional<PanelKernel> panelKernel() {
        return Optional.of((type, in, inAt, rows, panel, depth, out, outAt, outStride, resume, _) -> {
            int panelBytes = (int) (depth * Panels.lineBytes(type));
            ByteBuffer request = ByteBuffer.allocate(4 * (5 + rows * (Panels.IN_STRIDE + Panels.COLUMNS)))
                    .order(ByteOrder.LITTLE_ENDIAN);
            request.asIntBuffer()
                    .put(new int[] {NativeLibrary.FORMATS.indexOf(type.name()), rows, depth, resume ? -1 : 0, panelBytes
                    });
            FloatBuffer floats = request.position(4 * 5).asFloatBuffer().put(in, inAt, rows * Panels.IN_STRIDE);
            for (int row = 0; row < rows; row++) {
                floats.put(out, outAt + row * outStride, Panels.COLUMNS);
            }
            exchange(
                    driver,
                    request.array(),
                    panel,
                    panelBytes,
                    rows,
                    Panels.COLUMNS,
                    new ProductKernel.Rows(out, outAt, outStride));
        });
    }

    private static void exchange(
            Process driver,
            byte[] request,
            long panels,
            long panelBytes,
            int rows,
            int outputs,
            ProductKernel.Rows out) {
        try {
            driver.getOutputStream().write(request);
            driver.getOutputStream()
                    .write(AddressSpace.MEMORY.asSlice(panels, panelBytes).toArray(ValueLayout.JAVA_BYTE));
            driver.getOutputStream().flush();
            for (int row = 0; row < rows; row++) {
                ByteBuffer.wrap(driver.getInputStream().readNBytes(4 * outputs))
                        .order(ByteOrder.LITTLE_ENDIAN)
                        .asFloatBuffer()
                        .get(out.values(), out.at(row), outputs);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        driver.destroy();
    }

    private record Remote(PanelLayout layout, String numerics, Process driver) implements ProductKernel {
        @Override
        public int preparedFloats(int rows, int inputs) {
            return rows * inputs;
        }

        @Override
        public void prepare(Rows in, int rows, int inputs, float[] prepared) {
            for (int row = 0; row < rows; row++) {
                System.arraycopy(in.values(), in.at(row), prepared, row * inputs, inputs);
            }
        }

        @Override
        public void multiply(
                float[] prepared, int rows, int inputs, long panels, int outputs, Rows out, Scratch scratch) {
            int panelBytes = (int) layout.panelBytes(inputs);
            int[] sizes = {NativeLibrary.FORMATS.indexOf(layout.name()), rows, inputs, outputs, panelBytes};
            ByteBuffer request =
                    ByteBuffer.allocate(4 * (sizes.length + rows * inputs)).order(ByteOrder.LITTLE_ENDIAN);
            request.asIntBuffer().put(sizes);
            request.position(4 * sizes.length).asFloatBuffer().put(prepared, 0, rows * inputs);
            exchange(
                    driver,
                    request.array(),
                    panels,
                    (long) Math.ceilDiv(outputs, Panels.COLUMNS) * panelBytes,
                    rows,
                    outputs,
                    out);
        }
    }
}
