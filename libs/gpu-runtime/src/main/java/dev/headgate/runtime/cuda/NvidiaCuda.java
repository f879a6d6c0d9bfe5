package dev.headgate.runtime.cuda;

import static java.util.Objects.requireNonNullElse;

import dev.headgate.runtime.Collectives;
import dev.headgate.runtime.ElementType;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.IntSupplier;
import java.util.function.ToIntFunction;
import org.bytedeco.cuda.cublas.cublasContext;
import org.bytedeco.cuda.cudart.CUctx_st;
import org.bytedeco.cuda.cudart.CUevent_st;
import org.bytedeco.cuda.cudart.CUfunc_st;
import org.bytedeco.cuda.cudart.CUgraphExec_st;
import org.bytedeco.cuda.cudart.CUgraph_st;
import org.bytedeco.cuda.cudart.CUipcMemHandle_v1;
import org.bytedeco.cuda.cudart.CUmod_st;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.global.cublas;
import org.bytedeco.cuda.global.cudart;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.FloatPointer;
import org.bytedeco.javacpp.LongPointer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;
import org.bytedeco.javacpp.SizeTPointer;

/**
 * The facade on the JavaCPP presets. Calling a function that the installed CUDA lacks ends the JVM, so only this class,
 * {@link Nvrtc} and {@link Nccl} touch the presets, and a test holds their calls to what CUDA 13.0 exports. The
 * presets are those of 13.1, and declare more.
 */
public final class NvidiaCuda implements Cuda {
    private static final int OLDEST_DRIVER = 13_000;
    private static final int OLDEST_ARCHITECTURE = 80;
    private static final int MAX_ARGUMENTS = 16;
    private static final int MAX_NAME_BYTES = 256;

    private final int ordinal;
    private final int device;
    private final CUctx_st context = new CUctx_st();
    private final Card card;
    private final CubinCache cubins;
    private final FloatPointer one = new FloatPointer(1L).put(1f);
    private final FloatPointer zero = new FloatPointer(1L).put(0f);
    private final ThreadLocal<Caller> callers = ThreadLocal.withInitial(Caller::new);

    /** One thread's buffer for a launch's arguments. */
    private static final class Caller {
        final LongPointer values = new LongPointer(MAX_ARGUMENTS);
        final PointerPointer<Pointer> addresses = new PointerPointer<>(MAX_ARGUMENTS);

        Caller() {

            for (int i = 0; i < MAX_ARGUMENTS; i++) {
                addresses.put(i, at(values.address() + (long) i * Long.BYTES));
            }
        }
    }

    private static final class Address extends Pointer {
        Address(long value) {
            address = value;
        }
    }

    /**
     * @param kernelCache where compiled kernels are kept
     * @throws CudaException that says what is missing, if this host cannot run the backend
     */
    public static Cuda open(int ordinal, Path kernelCache) {
        // Without a driver the presets fail with a linkage error that says nothing of use.
        if (!driverInstalled()) {
            throw new CudaException.Absent("no NVIDIA driver was found");
        }
        // JavaCPP would fail its small allocations once the whole process outgrew four times the heap.
        System.setProperty("org.bytedeco.javacpp.maxPhysicalBytes", "0");
        try {
            return new NvidiaCuda(ordinal, kernelCache);
        } catch (LinkageError e) {
            throw new CudaException.Absent("CUDA 13's cudart, NVRTC and cuBLAS must be on the library path: "
                    + String.valueOf(requireNonNullElse(e.getCause(), e).getMessage())
                            .replace('\n', ' '));
        }
    }

    /**
     * Call before the first GPU is opened, if there will be several. What the driver and NCCL would load at its first use could
     * wait for a collective. The operator's own values stand.
     */
    @SuppressWarnings("restricted")
    public static void loadEagerly() {
        Linker linker = Linker.nativeLinker();
        MethodHandle setenv = linker.downcallHandle(
                linker.defaultLookup().findOrThrow("setenv"),
                FunctionDescriptor.of(
                        ValueLayout.JAVA_INT, ValueLayout.ADDRESS, ValueLayout.ADDRESS, ValueLayout.JAVA_INT));
        try (Arena arena = Arena.ofConfined()) {
            int _ = (int) setenv.invokeExact(arena.allocateFrom("CUDA_MODULE_LOADING"), arena.allocateFrom("EAGER"), 0);
            int _ = (int) setenv.invokeExact(arena.allocateFrom("NCCL_RUNTIME_CONNECT"), arena.allocateFrom("0"), 0);
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    @SuppressWarnings("restricted")
    private static boolean driverInstalled() {
        try {
            SymbolLookup.libraryLookup("libcuda.so.1", Arena.global());
            return true;
        } catch (IllegalArgumentException _) {
            return false;
        }
    }

    private NvidiaCuda(int ordinal, Path kernelCache) {
        this.ordinal = ordinal;
        int status = cudart.cuInit(0);
        if (status == cudart.CUDA_ERROR_NO_DEVICE || status == cudart.CUDA_ERROR_STUB_LIBRARY) {
            throw new CudaException.Absent("no NVIDIA driver was found that has a GPU to offer: " + errorName(status));
        }
        check("cuInit", status);
        int driver = query("cuDriverGetVersion", cudart::cuDriverGetVersion);
        if (driver < OLDEST_DRIVER) {
            throw new CudaException.Absent(
                    "the NVIDIA driver supports CUDA " + version(driver) + ", and 13.0 is needed");
        }
        int count = query("cuDeviceGetCount", cudart::cuDeviceGetCount);
        if (ordinal >= count) {
            throw new CudaException("there is no GPU " + ordinal + ": the driver shows " + count);
        }
        device = query("cuDeviceGet", out -> cudart.cuDeviceGet(out, ordinal));
        int architecture = 10 * attribute(cudart.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
                + attribute(cudart.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
        if (architecture < OLDEST_ARCHITECTURE) {
            throw new CudaException.Absent(
                    "GPU " + ordinal + " is sm_" + architecture + ", and sm_80 or newer is needed");
        }
        String compiler = Nvrtc.version();
        int blas = query("cublasGetProperty", out -> cublas.cublasGetProperty(cudart.MAJOR_VERSION, out));
        byte[] name = new byte[MAX_NAME_BYTES];
        check("cuDeviceGetName", cudart.cuDeviceGetName(name, name.length, device));
        check("cuDevicePrimaryCtxRetain", cudart.cuDevicePrimaryCtxRetain(context, device));
        card = new Card(
                new String(name, StandardCharsets.UTF_8).trim(),
                architecture,
                attribute(cudart.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                memory()[1],
                "driver " + version(driver) + ", NVRTC " + compiler + ", cuBLAS " + blas);
        cubins = new CubinCache(kernelCache);
    }

    @Override
    public Card card() {
        return card;
    }

    @Override
    public int gpuCount() {
        return query("cuDeviceGetCount", cudart::cuDeviceGetCount);
    }

    @Override
    public boolean reaches(int other) {
        int peer = query("cuDeviceGet", out -> cudart.cuDeviceGet(out, other));
        return query("cuDeviceCanAccessPeer", out -> cudart.cuDeviceCanAccessPeer(out, device, peer)) != 0;
    }

    @Override
    public long freeBytes() {
        return memory()[0];
    }

    @Override
    public long allocate(long bytes) {
        long[] address = {0};
        call(
                "allocating " + Math.ceilDiv(bytes, 1 << 20) + " MiB of GPU memory",
                () -> cudart.cuMemAlloc(address, bytes));
        return address[0];
    }

    @Override
    public void free(long address) {
        call("cuMemFree", () -> cudart.cuMemFree(address));
    }

    @Override
    @SuppressWarnings("restricted")
    public MemorySegment allocatePinned(long bytes) {
        var host = new Pointer();
        call(
                "cuMemHostAlloc",
                () -> cudart.cuMemHostAlloc(
                        host, bytes, cudart.CU_MEMHOSTALLOC_DEVICEMAP | cudart.CU_MEMHOSTALLOC_PORTABLE));
        return MemorySegment.ofAddress(host.address()).reinterpret(bytes);
    }

    @Override
    public void freePinned(MemorySegment pinned) {
        call("cuMemFreeHost", () -> cudart.cuMemFreeHost(at(pinned.address())));
    }

    @Override
    public long createStream() {
        var stream = new CUstream_st();
        call("cuStreamCreate", () -> cudart.cuStreamCreate(stream, cudart.CU_STREAM_NON_BLOCKING));
        return stream.address();
    }

    @Override
    public void destroyStream(long stream) {
        call("cuStreamDestroy", () -> cudart.cuStreamDestroy(stream(stream)));
    }

    @Override
    public void synchronize(long stream) {
        call("cuStreamSynchronize", () -> cudart.cuStreamSynchronize(stream(stream)));
    }

    @Override
    public long createEvent() {
        var event = new CUevent_st();
        call("cuEventCreate", () -> cudart.cuEventCreate(event, cudart.CU_EVENT_DEFAULT));
        return event.address();
    }

    @Override
    public void destroyEvent(long event) {
        call("cuEventDestroy", () -> cudart.cuEventDestroy(event(event)));
    }

    @Override
    public void recordEvent(long event, long stream) {
        call("cuEventRecord", () -> cudart.cuEventRecord(event(event), stream(stream)));
    }

    @Override
    public double secondsBetween(long start, long end) {
        float[] milliseconds = {0};
        call("cuEventSynchronize", () -> cudart.cuEventSynchronize(event(end)));
        call("cuEventElapsedTime", () -> cudart.cuEventElapsedTime(milliseconds, event(start), event(end)));
        return milliseconds[0] / 1e3;
    }

    @Override
    public void upload(long to, MemorySegment pinned, long stream) {
        call(
                "cuMemcpyHtoDAsync",
                () -> cudart.cuMemcpyHtoDAsync(to, at(pinned.address()), pinned.byteSize(), stream(stream)));
    }

    @Override
    public void download(MemorySegment pinned, long from, long stream) {
        call(
                "cuMemcpyDtoHAsync",
                () -> cudart.cuMemcpyDtoHAsync(at(pinned.address()), from, pinned.byteSize(), stream(stream)));
    }

    @Override
    public void copy(long to, long from, long bytes, long stream) {
        call("cuMemcpyDtoDAsync", () -> cudart.cuMemcpyDtoDAsync(to, from, bytes, stream(stream)));
    }

    @Override
    public void copyFrom(Cuda source, long to, long from, long bytes, long stream) {
        CUctx_st theirs = ((NvidiaCuda) source).context;
        call("cuMemcpyPeerAsync", () -> cudart.cuMemcpyPeerAsync(to, context, from, theirs, bytes, stream(stream)));
    }

    @Override
    public long loadModule(KernelSource source) {
        byte[] cubin = cubins.get(
                source.cacheKey("sm_" + card.architecture() + " " + Nvrtc.version()),
                () -> Nvrtc.compile(source, card.architecture()).cubin());
        var module = new CUmod_st();
        try (var image = new BytePointer(cubin)) {
            call("loading " + source.file(), () -> cudart.cuModuleLoadData(module, image));
        }
        return module.address();
    }

    @Override
    public void unloadModule(long module) {
        call("cuModuleUnload", () -> cudart.cuModuleUnload(new CUmod_st(at(module))));
    }

    @Override
    public long function(long module, String name) {
        var function = new CUfunc_st();
        call("finding " + name, () -> cudart.cuModuleGetFunction(function, new CUmod_st(at(module)), name));
        return function.address();
    }

    @Override
    public void launch(long function, Grid grid, long stream, long... arguments) {
        bindThread();
        Caller caller = callers.get();
        caller.values.put(arguments, 0, Objects.checkIndex(arguments.length, MAX_ARGUMENTS + 1));
        check(
                "cuLaunchKernel",
                cudart.cuLaunchKernel(
                        new CUfunc_st(at(function)),
                        grid.x(),
                        grid.y(),
                        grid.z(),
                        grid.threads(),
                        1,
                        1,
                        0,
                        stream(stream),
                        caller.addresses,
                        (PointerPointer<?>) null));
    }

    @Override
    public long createBlas(long stream, long workspace, long workspaceBytes) {
        var blas = new cublasContext();
        callBlas("cublasCreate", () -> cublas.cublasCreate_v2(blas));
        // In this order, since setting the stream resets the workspace.
        callBlas("cublasSetStream", () -> cublas.cublasSetStream_v2(blas, stream(stream)));
        callBlas("cublasSetWorkspace", () -> cublas.cublasSetWorkspace_v2(blas, at(workspace), workspaceBytes));
        callBlas(
                "cublasSetMathMode",
                () -> cublas.cublasSetMathMode(blas, cublas.CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
        return blas.address();
    }

    @Override
    public void destroyBlas(long blas) {
        callBlas("cublasDestroy", () -> cublas.cublasDestroy_v2(new cublasContext(at(blas))));
    }

    @Override
    public void multiply(long blas, Gemm product) {
        callBlas(
                "cublasGemmEx",
                () -> cublas.cublasGemmEx(
                        new cublasContext(at(blas)),
                        cublas.CUBLAS_OP_T,
                        cublas.CUBLAS_OP_N,
                        product.m(),
                        product.n(),
                        product.k(),
                        one,
                        at(product.a()),
                        dataType(product.inputs()),
                        product.k(),
                        at(product.b()),
                        dataType(product.inputs()),
                        product.k(),
                        zero,
                        at(product.c()),
                        dataType(product.output()),
                        product.m(),
                        cublas.CUBLAS_COMPUTE_32F,
                        cublas.CUBLAS_GEMM_DEFAULT));
    }

    @Override
    public long captureGraph(long stream, Runnable work) {
        var graph = new CUgraph_st();
        var executable = new CUgraphExec_st();
        call(
                "cuStreamBeginCapture",
                () -> cudart.cuStreamBeginCapture(stream(stream), cudart.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        work.run();
        call("cuStreamEndCapture", () -> cudart.cuStreamEndCapture(stream(stream), graph));
        call("cuGraphInstantiate", () -> cudart.cuGraphInstantiate(executable, graph, 0));
        call("cuGraphDestroy", () -> cudart.cuGraphDestroy(graph));
        return executable.address();
    }

    @Override
    public void launchGraph(long graph, long stream) {
        call("cuGraphLaunch", () -> cudart.cuGraphLaunch(new CUgraphExec_st(at(graph)), stream(stream)));
    }

    @Override
    public void destroyGraph(long graph) {
        call("cuGraphExecDestroy", () -> cudart.cuGraphExecDestroy(new CUgraphExec_st(at(graph))));
    }

    @Override
    public byte[] exportMemory(long address) {
        byte[] bytes = new byte[IPC_HANDLE_BYTES];
        try (var handle = new CUipcMemHandle_v1()) {
            call("cuIpcGetMemHandle", () -> cudart.cuIpcGetMemHandle(handle, address));
            handle.reserved().get(bytes);
        }
        return bytes;
    }

    @Override
    public long openMemory(byte[] bytes) {
        long[] address = {0};
        try (var handle = new CUipcMemHandle_v1()) {
            handle.reserved().put(bytes, 0, IPC_HANDLE_BYTES);
            call(
                    "cuIpcOpenMemHandle",
                    () -> cudart.cuIpcOpenMemHandle(address, handle, cudart.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        }
        return address[0];
    }

    @Override
    public void closeMemory(long address) {
        call("cuIpcCloseMemHandle", () -> cudart.cuIpcCloseMemHandle(address));
    }

    @Override
    public List<Collectives> connect(List<Cuda> ranks) {
        return Nccl.connect(
                ranks,
                ranks.stream().mapToInt(rank -> ((NvidiaCuda) rank).ordinal).toArray());
    }

    @Override
    public void close() {
        check("cuDevicePrimaryCtxRelease", cudart.cuDevicePrimaryCtxRelease(device));
    }

    /** Free, then total. */
    private long[] memory() {
        try (var free = new SizeTPointer(1);
                var total = new SizeTPointer(1)) {
            call("cuMemGetInfo", () -> cudart.cuMemGetInfo(free, total));
            return new long[] {free.get(), total.get()};
        }
    }

    private int attribute(int attribute) {
        return query("cuDeviceGetAttribute", out -> cudart.cuDeviceGetAttribute(out, attribute, device));
    }

    private static int query(String name, ToIntFunction<int[]> function) {
        int[] out = {0};
        check(name, function.applyAsInt(out));
        return out[0];
    }

    private void call(String name, IntSupplier function) {
        bindThread();
        check(name, function.getAsInt());
    }

    private void callBlas(String name, IntSupplier function) {
        bindThread();
        int status = function.getAsInt();
        if (status != cublas.CUBLAS_STATUS_SUCCESS) {
            throw new CudaException(
                    name + " failed: " + cublas.cublasGetStatusName(status).getString());
        }
    }

    /** On every call, since one thread may serve several GPUs, and NCCL changes the current one. */
    @Override
    public void bindThread() {
        check("cuCtxSetCurrent", cudart.cuCtxSetCurrent(context));
    }

    private static void check(String name, int status) {
        if (status != cudart.CUDA_SUCCESS) {
            throw new CudaException(name + " failed: " + errorName(status));
        }
    }

    private static String errorName(int status) {
        var name = new BytePointer((Pointer) null);
        return cudart.cuGetErrorName(status, name) == cudart.CUDA_SUCCESS ? name.getString() : "CUDA error " + status;
    }

    private static String version(int encoded) {
        return encoded / 1000 + "." + encoded % 1000 / 10;
    }

    private static int dataType(ElementType type) {
        return type == ElementType.FLOAT32 ? cudart.CUDA_R_32F : cudart.CUDA_R_16BF;
    }

    static Pointer at(long address) {
        return new Address(address);
    }

    static CUstream_st stream(long handle) {
        return new CUstream_st(at(handle));
    }

    private static CUevent_st event(long handle) {
        return new CUevent_st(at(handle));
    }
}
