package dev.headgate.runtime.cuda;

import dev.headgate.runtime.ElementType;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;

/** Shows that a GPU copies and multiplies, with none of Headgate's own kernels. */
public final class ProductCheck {
    private static final int SIZE = 64;
    private static final long WORKSPACE_BYTES = 1 << 20;

    private ProductCheck() {}

    /** @throws CudaException if a product of small whole numbers is not exact */
    public static void run(Cuda cuda) {
        long bytes = ElementType.FLOAT32.rowBytes(SIZE * SIZE);
        long stream = cuda.createStream();
        MemorySegment host = cuda.allocatePinned(bytes);
        long device = cuda.allocate(WORKSPACE_BYTES + 2 * bytes);
        long blas = cuda.createBlas(stream, device, WORKSPACE_BYTES);
        long in = device + WORKSPACE_BYTES;
        // Row i is all i, so entry (i, j) of its product with its transpose is SIZE * i * j.
        IntStream.range(0, SIZE * SIZE)
                .forEach(at -> ElementType.BFLOAT16.set(host, at, (float) Math.floorDiv(at, SIZE)));
        cuda.upload(in, host, stream);
        cuda.multiply(
                blas, new Cuda.Gemm(SIZE, SIZE, SIZE, in, in, ElementType.BFLOAT16, in + bytes, ElementType.FLOAT32));
        cuda.download(host, in + bytes, stream);
        cuda.synchronize(stream);
        boolean exact = IntStream.range(0, SIZE * SIZE)
                .allMatch(at -> ElementType.FLOAT32.get(host, at) == (float) (SIZE * (at / SIZE) * (at % SIZE)));
        cuda.destroyBlas(blas);
        cuda.free(device);
        cuda.freePinned(host);
        cuda.destroyStream(stream);
        if (!exact) {
            throw new CudaException("a product by cuBLAS came out wrong");
        }
    }
}
