package dev.headgate.runtime;

/** One seeded layer that uses every operation of a dense model, on any device, with a pool that starts full of NaN. */
public final class RandomLayer {
    public static final int VOCABULARY = 77;
    public static final int PAGES = 64;
    public static final int MAX_ROWS = 256;

    public record Shape(
            int hidden,
            int intermediate,
            int queryHeads,
            int kvHeads,
            int headSize,
            WeightFormat weights,
            ElementType cache) {}

    private final Device device;
    private final Shape shape;
    private final Randoms randoms;

    private RandomLayer(Device device, Shape shape) {
        this.device = device;
        this.shape = shape;
        this.randoms = new Randoms(device);
    }

    public static Program compile(Device device, Shape shape) {
        return new RandomLayer(device, shape).compile();
    }

    private Program compile() {
        int queries = shape.queryHeads() * shape.headSize();
        int qkvWidth = queries + 2 * shape.kvHeads() * shape.headSize();
        var kv = new KvShape(2, shape.kvHeads(), shape.headSize(), shape.cache());
        var cache = new PagedKv(kv, PAGES, randoms.pool(PAGES * kv.pageBytes()));
        var table = matrix(VOCABULARY, shape.hidden());
        var toQkv = matrix(qkvWidth, shape.hidden());
        var toOutput = matrix(shape.hidden(), queries);
        var toGateAndUp = matrix(2 * shape.intermediate(), shape.hidden());
        var down = matrix(shape.hidden(), shape.intermediate());
        var norm = constants(shape.hidden(), 1);
        var headNorm = constants(shape.headSize(), 1.5f);
        var bias = constants(qkvWidth, 0);
        var frequencies = constants(shape.headSize() / 2, 0);
        var residual = device.activations(MAX_ROWS, shape.hidden());
        var normed = device.activations(MAX_ROWS, shape.hidden());
        var update = device.activations(MAX_ROWS, shape.hidden());
        var angles = device.activations(MAX_ROWS, shape.headSize());
        var qkv = device.activations(MAX_ROWS, qkvWidth);
        var attended = device.activations(MAX_ROWS, queries);
        var gateAndUp = device.activations(MAX_ROWS, 2 * shape.intermediate());
        var gated = device.activations(MAX_ROWS, shape.intermediate());
        return device.compile(MAX_ROWS, operations -> {
            operations.embed(table, residual);
            operations.rotaryAngles(frequencies, 1.1f, angles);
            operations.addAndNormalize(residual, null, norm, 1e-5f, normed);
            operations.project(normed, toQkv, bias, qkv);
            operations.normalizeHeads(qkv, queries, shape.kvHeads(), headNorm, 1e-5f);
            operations.rotateAndCache(qkv, angles, cache, 1);
            operations.attend(qkv, cache, 1, attended);
            operations.project(attended, toOutput, null, update);
            operations.addAndNormalize(residual, update, norm, 1e-5f, normed);
            operations.project(normed, toGateAndUp, null, gateAndUp);
            operations.gatedSilu(gateAndUp, gated);
            operations.project(gated, down, null, update);
            operations.addAndNormalize(residual, update, norm, 1e-5f, normed);
            operations.sample(normed, table);
        });
    }

    private Device.Matrix matrix(int outputs, int inputs) {
        return randoms.matrix(outputs, inputs, shape.weights());
    }

    private Device.Constants constants(int length, float centre) {
        return randoms.constants(length, centre);
    }
}
