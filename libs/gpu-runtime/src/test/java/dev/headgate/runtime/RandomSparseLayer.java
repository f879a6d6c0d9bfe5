package dev.headgate.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.runtime.ExpertOperations.Routing;
import dev.headgate.runtime.SparseShape.Reach;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * A seeded step that uses every operation of a sparse model, on any device, with a pool that starts full of NaN. All that
 * decides a choice of entries or experts is exact in bfloat16, so that every device makes the same ones.
 */
public enum RandomSparseLayer {
    /** Nothing fits a vector or a tile. */
    ODD(new Sizes(22, 3, 10, 4, 3, 6, 5, 7, 3, 20), ElementType.BFLOAT16, ElementType.BFLOAT16, 150),
    /** V4-Flash's entries and keys. */
    WIDE(new Sizes(288, 34, 512, 64, 12, 128, 8, 40, 4, 16), Packing.FLOAT8, Packing.FLOAT4, 50),
    /** So many keys that their candidates are pruned again and again, and threads or blocks share them. */
    LONG(new Sizes(32, 2, 96, 16, 8, 32, 16, 8, 1, 16), Packing.FLOAT4, Packing.FLOAT8, 700),
    /** The same, with every score zero. */
    TIED(new Sizes(32, 2, 32, 32, 1, 32, 40, 8, 1, 128), ElementType.BFLOAT16, ElementType.BFLOAT16, 600);

    public static final int VOCABULARY = 77;

    private static final int MAX_ROWS = 200;
    private static final int STREAMS = 4;
    private static final int EXPERTS = 37;
    private static final int PER_TOKEN = 3;
    private static final int INNER = 24;
    private static final int DECODED = 4;
    private static final Draw ALL_LOGPROBS = new Draw(0, 0, 1, 0, 0, 0, 1, 0, 0, VOCABULARY);

    private record Sizes(
            int hidden,
            int heads,
            int headSize,
            int ropeSize,
            int indexHeads,
            int keySize,
            int chosen,
            int window,
            int indexedRatio,
            int pooledRatio) {}

    @SuppressWarnings("ImmutableEnumChecker")
    private final Sizes sizes;

    @SuppressWarnings("ImmutableEnumChecker")
    private final WeightFormat dense;

    @SuppressWarnings("ImmutableEnumChecker")
    private final WeightFormat routed;

    private final int tokens;

    RandomSparseLayer(Sizes sizes, WeightFormat dense, WeightFormat routed, int tokens) {
        this.sizes = sizes;
        this.dense = dense;
        this.routed = routed;
        this.tokens = tokens;
    }

    /**
     * Runs a long and a short sequence side by side, on interleaved pages: their prompts in chunks, then a few single tokens.
     *
     * @return every token's logprob, at the end of each prompt and after each single token
     */
    public List<float[]> run(Device device, ElementType entryType, ElementType keyType, int chunk) {
        var shape = new SparseShape(
                List.of(Reach.POOLED, Reach.INDEXED, Reach.WINDOW),
                sizes.window(),
                sizes.headSize(),
                sizes.ropeSize(),
                sizes.keySize(),
                sizes.indexedRatio(),
                sizes.pooledRatio(),
                entryType,
                keyType);
        int pages = Math.ceilDiv(tokens + DECODED, shape.pageTokens());
        var randoms = new Randoms(device);
        var cache =
                new SparseKv(shape, 2 * pages, 3, randoms.pool(2L * pages * shape.pageBytes() + 3 * shape.tailBytes()));
        Program program = compile(device, randoms, cache);

        int[] prompts = {tokens, 6};
        int[] done = new int[2];
        int[] ids = new Random(3).ints(tokens + DECODED, 0, VOCABULARY).toArray();
        SortedMap<Integer, float[]> results = new TreeMap<>();
        while (results.size() < 2 * (1 + DECODED)) {
            List<Span> step = new ArrayList<>();
            for (int i = 0; i < 2; i++) {
                int sequence = i;
                int count = Math.clamp(prompts[i] - done[i], 1, chunk);
                if (done[i] < prompts[i] + DECODED) {
                    int[] table = IntStream.range(0, pages)
                            .map(page -> 2 * (pages - 1 - page) + sequence)
                            .toArray();
                    int[] own = i == 0 ? ids : Arrays.copyOfRange(ids, 9, ids.length);
                    step.add(new Span(
                            own, done[i], count, table, 2 - i, done[i] + count >= prompts[i] ? ALL_LOGPROBS : null));
                    done[i] += count;
                }
            }
            Iterator<Sample> samples = program.launch(step).await().iterator();
            step.stream()
                    .filter(span -> span.draw() != null)
                    .forEach(span -> results.put(span.end(), byId(samples.next())));
        }
        return List.copyOf(results.values());
    }

    public static float[] byId(Sample sample) {
        float[] logprobs = new float[sample.topIds().length];
        IntStream.range(0, logprobs.length)
                .forEach(rank -> logprobs[sample.topIds()[rank]] = sample.topLogprobs()[rank]);
        assertThat(logprobs).hasSize(VOCABULARY);
        return logprobs;
    }

    private Program compile(Device device, Randoms randoms, SparseKv cache) {
        int hidden = sizes.hidden();
        var table = randoms.fill(device.matrix(VOCABULARY, hidden, ElementType.BFLOAT16), ElementType.BFLOAT16, 1);
        var head = randoms.matrix(VOCABULARY, hidden, ElementType.BFLOAT16);
        var embedded = device.activations(MAX_ROWS, hidden);
        var streams = device.preciseActivations(MAX_ROWS, STREAMS * hidden);
        var mix = device.preciseActivations(MAX_ROWS, StreamOperations.coefficients(STREAMS));
        var lastMix = device.preciseActivations(MAX_ROWS, STREAMS);
        var collected = device.activations(MAX_ROWS, hidden);
        var update = device.activations(MAX_ROWS, hidden);

        Function<Device.Activations, Consumer<Operations>> reading = coefficients -> {
            var projection = randoms.fill(
                    device.preciseMatrix(coefficients.width(), streams.width(), ElementType.FLOAT32),
                    ElementType.FLOAT32,
                    1 / Math.sqrt(streams.width()));
            var mixer = new StreamOperations.Mixer(
                    randoms.constants(coefficients.width(), 0),
                    randoms.constants(coefficients.width() == STREAMS ? 1 : 3, 1),
                    1e-6f,
                    1e-3f,
                    3);
            return operations -> {
                operations.project(streams, projection, null, coefficients);
                operations.streams().collect(streams, coefficients, mixer, collected);
            };
        };
        List<Consumer<Operations>> parts = new ArrayList<>();
        for (Consumer<Operations> block : List.of(
                attention(device, randoms, cache, embedded, update),
                experts(device, randoms, embedded, collected, update))) {
            parts.add(reading.apply(mix)
                    .andThen(block)
                    .andThen(operations -> operations.streams().distribute(update, mix, streams)));
        }
        parts.add(reading.apply(lastMix));
        var norm = randoms.constants(hidden, 1);
        return device.compile(MAX_ROWS, operations -> {
            operations.embed(table, embedded);
            operations.streams().spread(embedded, streams);
            parts.forEach(part -> part.accept(operations));
            operations.addAndNormalize(collected, null, norm, 1e-6f, update);
            operations.sample(update, head);
        });
    }

    /** Each layer's output is the next one's queries. */
    private Consumer<Operations> attention(
            Device device, Randoms randoms, SparseKv cache, Device.Activations in, Device.Activations out) {
        int width = sizes.heads() * sizes.headSize();
        var frequencies = randoms.constants(sizes.ropeSize() / 2, 0);
        var sinks = randoms.constants(sizes.heads(), 1);
        var ones = randoms.constants(sizes.headSize(), 2);
        var queryTable = randoms.fill(device.matrix(VOCABULARY, width, ElementType.BFLOAT16), ElementType.BFLOAT16, 1);
        var indexTable = randoms.matrix(VOCABULARY, sizes.indexHeads() * sizes.keySize(), ElementType.BFLOAT16);
        var toHeadWeights = randoms.fill(
                device.matrix(sizes.indexHeads(), in.width(), ElementType.BFLOAT16),
                ElementType.BFLOAT16,
                this == TIED ? 0 : 1);
        var toEntries = randoms.matrix(sizes.headSize(), in.width(), dense);
        var toOut = randoms.matrices(2, out.width() / 2, width / 2, dense);
        var heads = List.of(device.activations(MAX_ROWS, width), device.activations(MAX_ROWS, width));
        var entries = device.activations(MAX_ROWS, sizes.headSize());
        var indexQueries = device.activations(MAX_ROWS, indexTable.inputs());
        var headWeights = device.preciseActivations(MAX_ROWS, sizes.indexHeads());
        var chosen = device.preciseActivations(MAX_ROWS, sizes.chosen());
        List<Consumer<Operations>> compressors = new ArrayList<>();
        for (SparseShape.Track track : List.of(
                cache.shape().entries(0),
                cache.shape().entries(1),
                cache.shape().keys(1))) {
            var projection = randoms.matrix(2 * track.inputWidth(), in.width(), ElementType.BFLOAT16);
            var valuesAndGates = device.preciseActivations(MAX_ROWS, projection.outputs());
            var compressor = new SparseOperations.Compressor(
                    randoms.constants(track.ratio() * track.inputWidth(), 0),
                    randoms.constants(track.width(), 1),
                    1e-6f,
                    frequencies);
            compressors.add(operations -> {
                operations.project(in, projection, null, valuesAndGates);
                operations.sparse(cache).compress(valuesAndGates, compressor, track);
            });
        }
        return operations -> {
            SparseOperations sparse = operations.sparse(cache);
            compressors.forEach(compressor -> compressor.accept(operations));
            operations.embed(indexTable, indexQueries);
            operations.project(in, toHeadWeights, null, headWeights);
            sparse.select(indexQueries, headWeights, 1, chosen);
            operations.project(in, toEntries, null, entries);
            sparse.rotate(entries, sizes.headSize(), frequencies, false);
            operations.embed(queryTable, heads.getFirst());
            int turn = 0;
            for (int layer : new int[] {2, 0, 1}) {
                sparse.attend(heads.get(turn), entries, sinks, layer, layer == 1 ? chosen : null, heads.get(1 - turn));
                turn = 1 - turn;
                sparse.rotate(heads.get(turn), sizes.headSize(), frequencies, true);
            }
            operations.normalizeHeads(heads.get(turn), 0, sizes.heads(), ones, 1e-6f);
            operations.projectGroups(heads.get(turn), toOut, out);
        };
    }

    /** Adds to {@code out}, once routed by score and once by token. */
    private Consumer<Operations> experts(
            Device device, Randoms randoms, Device.Activations exact, Device.Activations in, Device.Activations out) {
        var gate = randoms.matrix(EXPERTS, in.width(), ElementType.BFLOAT16);
        // The table sends most tokens to the same few, which so get several batches.
        List<Routing> routings = List.of(
                new Routing.Learned(randoms.constants(EXPERTS, 0)),
                new Routing.ByToken(randoms.indices(VOCABULARY * PER_TOKEN, 4)));
        var experts = new ExpertOperations.Experts(
                0,
                randoms.matrices(EXPERTS, 2 * INNER, in.width(), routed),
                randoms.matrices(EXPERTS, in.width(), INNER, routed),
                1.5f);
        var logits = device.preciseActivations(MAX_ROWS, EXPERTS);
        var routes = device.preciseActivations(MAX_ROWS, 2 * PER_TOKEN);
        var scratch = new ExpertOperations.Scratch(
                device.routedActivations(MAX_ROWS, PER_TOKEN, 2 * INNER),
                device.routedActivations(MAX_ROWS, PER_TOKEN, INNER),
                device.routedActivations(MAX_ROWS, PER_TOKEN, in.width()));
        return operations -> {
            operations.project(exact, gate, null, logits);
            for (Routing routing : routings) {
                operations.experts().route(logits, routing, 1.5f, routes);
                operations.experts().add(in, routes, experts, scratch, out);
            }
        };
    }
}
