package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * One GPU's driver and cuBLAS. Addresses and handles are the driver's own. Any thread may call it, and every failure is
 * a {@link CudaException}. Work that is given a stream has only been queued when the call returns.
 */
public interface Cuda extends AutoCloseable {
    int IPC_HANDLE_BYTES = 64;

    /** @param architecture ten times the compute capability, as in {@code sm_90} */
    record Card(String name, int architecture, int multiprocessors, long totalBytes, String versions) {}

    record Grid(int x, int y, int z, int threads) {}

    /**
     * {@code cublasGemmEx} with a transposed A, so in column-major terms {@code C[m, n] = A[k, m]ᵀ · B[k, n]}, with
     * tight leading dimensions and float32 sums.
     */
    record Gemm(int m, int n, int k, long a, long b, ElementType inputs, long c, ElementType output) {}

    Card card();

    /** How many the driver shows, this one included. */
    default int gpuCount() {
        return 1;
    }

    /** Whether this GPU can address the memory of the one with that number. */
    default boolean reaches(int ordinal) {
        return false;
    }

    long freeBytes();

    long allocate(long bytes);

    void free(long address);

    /** Host memory that every device of this process can address too, at the same address. */
    MemorySegment allocatePinned(long bytes);

    void freePinned(MemorySegment pinned);

    /** A stream that waits for no other. */
    long createStream();

    void destroyStream(long stream);

    void synchronize(long stream);

    long createEvent();

    void destroyEvent(long event);

    void recordEvent(long event, long stream);

    /** Waits for {@code end}. */
    double secondsBetween(long start, long end);

    void upload(long to, MemorySegment pinned, long stream);

    void download(MemorySegment pinned, long from, long stream);

    void copy(long to, long from, long bytes, long stream);

    /** From another GPU of this process. */
    void copyFrom(Cuda source, long to, long from, long bytes, long stream);

    long loadModule(KernelSource source);

    void unloadModule(long module);

    long function(long module, String name);

    /** Each argument lies in the low bytes of its element. */
    void launch(long function, Grid grid, long stream, long... arguments);

    /** Prepares cuBLAS to work on {@code stream}, with device memory of its own so that it allocates none later. */
    long createBlas(long stream, long workspace, long workspaceBytes);

    void destroyBlas(long blas);

    void multiply(long blas, Gemm product);

    /** Records, without running it, what {@code work} queues on {@code stream}. */
    long captureGraph(long stream, Runnable work);

    void launchGraph(long graph, long stream);

    void destroyGraph(long graph);

    /** Names a whole allocation for other processes on this host. */
    byte[] exportMemory(long address);

    long openMemory(byte[] handle);

    void closeMemory(long address);

    /** Joins this GPU and the others in {@code ranks}, which lists them all in order. Returns an end for each. */
    List<Collectives> connect(List<Cuda> ranks);

    /** Makes this GPU the calling thread's, for libraries that use the driver themselves. */
    void bindThread();

    @Override
    void close();
}
