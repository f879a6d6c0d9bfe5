package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Gating;
import dev.headgate.runtime.PoolBounds;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;

/** The launches of a step as they are recorded, and what all recorders share. */
final class RecordingBuilder {
    private static final int VALUES_PER_THREAD = 4;
    private static final int GATE_THREADS = 256;

    /** Blocks for each multiprocessor that hide the memory's latency. */
    private static final int BLOCKS_PER_MULTIPROCESSOR = 4;

    final Context context;
    final ElementType type;
    final int maxRows;
    final long stream;

    private final List<Consumer<BatchMetadata>> launches = new ArrayList<>();
    private final Map<List<?>, Long> scratch = new HashMap<>();
    private final Set<KeyPieces.Reach> reaches = new LinkedHashSet<>();
    private Consumer<BatchMetadata> deferred = _ -> {};
    private PoolBounds bounds = PoolBounds.NONE;

    RecordingBuilder(Context context, ElementType type, int maxRows, long stream) {
        this.context = context;
        this.type = type;
        this.maxRows = maxRows;
        this.stream = stream;
    }

    List<Consumer<BatchMetadata>> launches() {
        return Stream.concat(launches.stream(), Stream.of(deferred)).toList();
    }

    PoolBounds bounds() {
        return bounds;
    }

    List<KeyPieces.Reach> reaches() {
        return List.copyOf(reaches);
    }

    /** Has each step cut its rows' keys into pieces for this reach. */
    KeyPieces.Reach cutting(KeyPieces.Reach reach) {
        reaches.add(reach);
        return reach;
    }

    void uses(PoolBounds cache) {
        bounds = bounds.and(cache);
    }

    void add(Consumer<BatchMetadata> launch) {
        launches.add(launch);
    }

    /** Launches what was deferred before. This one waits until another is, or until the step ends. */
    void defer(Consumer<BatchMetadata> launch) {
        add(deferred);
        deferred = launch;
    }

    /** A kernel of {@code rows.cu}. */
    void eachRow(String name, int width, Function<BatchMetadata, long[]> arguments) {
        eachRow(KernelSource.rows(type), name, threadsFor(width), arguments);
    }

    /** A block for each row. */
    void eachRow(KernelSource source, String name, int threads, Function<BatchMetadata, long[]> arguments) {
        Context.Kernel kernel = context.kernel(source, name);
        add(metadata ->
                kernel.launch(new Cuda.Grid(metadata.rows(), 1, 1, threads), stream, arguments.apply(metadata)));
    }

    /** For {@code each} rows of every token. */
    void gate(Device.Activations gateAndUp, Gating gating, Device.Activations out, int each) {
        int width = out.width();
        long[] arguments = {
            own(gateAndUp, 2 * width, type, each),
            width,
            Context.argument(gating.linear()),
            Context.argument(gating.cubic()),
            Context.argument(gating.upOffset()),
            Context.argument(gating.limit()),
            own(out, width, type, each)
        };
        int parts = Math.ceilDiv(width, GATE_THREADS * VALUES_PER_THREAD);
        int threads = Math.min(GATE_THREADS, threadsFor(width));
        Context.Kernel kernel = context.kernel(KernelSource.rows(type), "apply_gate");
        add(metadata -> kernel.launch(new Cuda.Grid(metadata.rows() * each, parts, 1, threads), stream, arguments));
    }

    static int threadsFor(int values) {
        return Context.threadsFor(values, VALUES_PER_THREAD);
    }

    static int wantedBlocks(Context context) {
        return BLOCKS_PER_MULTIPROCESSOR * context.cuda.card().multiprocessors();
    }

    /** Device memory that all layers share. */
    long scratch(String use, long bytes) {
        return scratch.computeIfAbsent(List.of(use, bytes), _ -> context.allocate(bytes));
    }

    long own(Device.Activations activations, int width) {
        return own(activations, width, type, 1);
    }

    long precise(Device.Activations activations, int width) {
        return own(activations, width, ElementType.FLOAT32, 1);
    }

    /** @param each rows for every token */
    long own(Device.Activations activations, int width, ElementType wanted, int each) {
        var own = (CudaDevice.CudaActivations) activations;
        if (own.width() != width || own.maxRows() < maxRows * each || own.type() != wanted) {
            throw new IllegalArgumentException("activations are %d x %d of %s, not %d x %d of %s"
                    .formatted(own.maxRows(), own.width(), own.type(), maxRows * each, width, wanted));
        }
        return own.address();
    }

    static long own(Device.Constants constants, int length) {
        if (constants.length() != length) {
            throw new IllegalArgumentException("constants have length " + constants.length() + ", not " + length);
        }
        return ((CudaDevice.CudaConstants) constants).address();
    }
}
