package dev.headgate.runtime.cpu;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.SparseKv;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.cpu.simd.Panels;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Measures what narrow index keys cost in recall, with synthetic keys and the real kernels, at V4-Flash's dimensions. */
public final class KeyRecall {
    private static final int HEADS = 64;
    private static final int SIZE = 128;
    private static final int CHOSEN = 512;
    private static final int QUERIES = 100;
    private static final int PLANTED_BLOCK = 1;

    /** Where float32 ranks the planted key. */
    private static final int[] RANKS = {1, 256, 480};

    private final SplittableRandom random = new SplittableRandom(1);
    private final float[][] keys;
    private final List<Store> stores;
    private CpuActivations queries;
    private CpuActivations weights;

    /** The keys in one format. */
    private final class Store {
        final SparsePool pool;
        final SparseShape.Track track;
        final Span span;
        final Map<Integer, Indexer> indexers = new HashMap<>();

        Store(ElementType type, NativeMemory memory) {
            var shape = new SparseShape(
                    List.of(SparseShape.Reach.INDEXED), 1, 64, 64, SIZE, 4, 128, ElementType.BFLOAT16, type);
            int pages = keys.length * 4 / shape.pageTokens();
            pool = new SparsePool(
                    new SparseKv(shape, pages, 0, new CpuMemory(memory.allocate(pages * shape.pageBytes()))));
            track = shape.keys(0);
            span = new Span(new int[0], 0, 0, IntStream.range(0, pages).toArray(), 0, null);
            IntStream.concat(IntStream.of(RANKS), IntStream.of(CHOSEN))
                    .forEach(count -> indexers.put(count, new Indexer(pool, memory, HEADS, count)));
            IntStream.range(0, keys.length).forEach(block -> pool.storeKey(keys[block], span, track, block));
        }

        Set<Integer> best(int count) {
            Indexer indexer = indexers.get(count);
            indexer.prepare(queries, weights, 0, 1);
            indexer.scan(span, track, 4 * keys.length - 1, 1, 0, keys.length / Panels.COLUMNS);
            float[] chosen = new float[count];
            indexer.best(0).write(chosen, 0);
            return IntStream.range(0, count).mapToObj(i -> (int) chosen[i]).collect(Collectors.toSet());
        }
    }

    /** @param offset the mean of four of the channels, in standard deviations, as in a model with massive activations */
    private KeyRecall(int tokens, float offset, NativeMemory memory) {
        keys = new float[tokens / 4][SIZE];
        for (float[] key : keys) {
            IntStream.range(0, SIZE).forEach(i -> key[i] = (float) random.nextGaussian() + (i < 4 ? offset : 0));
            float factor = Rows.inverseRms(key, 0, SIZE, 0, new float[64]);
            Rows.scale(key, 0, factor, key, 0, SIZE);
        }
        stores = Stream.of(ElementType.FLOAT32, ElementType.BFLOAT16, ElementType.FLOAT8_E4M3)
                .map(type -> new Store(type, memory))
                .toList();
    }

    public static void main(String[] unused) {
        System.out.println("Each cell is bf16 / fp8, in percent.\n");
        System.out.println(
                "| Offset | Context | Top 512 kept | Found at rank 1 | At rank 256 | At rank 480 |\n|--:|--:|--:|--:|--:|--:|");
        for (int offset : new int[] {0, 20}) {
            for (int tokens = 2 << 10; tokens <= 512 << 10; tokens *= 4) {
                try (var memory = new NativeMemory()) {
                    System.out.printf(
                            "| %d | %dK |%s%n", offset, tokens >> 10, new KeyRecall(tokens, offset, memory).cells());
                }
            }
        }
    }

    private String cells() {
        double[][] shares = new double[1 + RANKS.length][2];
        for (int query = 0; query < QUERIES; query++) {
            queries = SparseSpeed.filled(HEADS * SIZE, random);
            weights = SparseSpeed.filled(HEADS, random);
            Set<Integer> exact = stores.getFirst().best(CHOSEN);
            tally(
                    shares[0],
                    chosen -> (double) chosen.stream().filter(exact::contains).count() / CHOSEN);
            for (int i = 0; i < RANKS.length; i++) {
                plant(keyRanked(RANKS[i]));
                tally(shares[1 + i], chosen -> chosen.contains(PLANTED_BLOCK) ? 1.0 : 0.0);
                plant(keys[PLANTED_BLOCK]);
            }
        }
        return Arrays.stream(shares)
                .map(pair -> String.format(Locale.ROOT, " %.1f / %.1f |", pair[0], pair[1]))
                .collect(Collectors.joining());
    }

    private void tally(double[] percents, Function<Set<Integer>, Double> share) {
        Arrays.setAll(
                percents,
                format -> percents[format]
                        + 100 * share.apply(stores.get(1 + format).best(CHOSEN)) / QUERIES);
    }

    private void plant(float[] key) {
        stores.forEach(store -> store.pool.storeKey(key, store.span, store.track, PLANTED_BLOCK));
    }

    /** An ordinary key, moved towards the queries until it scores as the key of that rank does. */
    private float[] keyRanked(int rank) {
        double wanted = stores.getFirst().best(rank).stream()
                .mapToDouble(block -> score(keys[block]))
                .min()
                .orElseThrow();
        float[] key = new float[SIZE];
        float distance = 0;
        for (float step = 0.125f; step > 1e-7f; step /= 2) {
            System.arraycopy(keys[PLANTED_BLOCK], 0, key, 0, SIZE);
            for (int head = 0; head < HEADS; head++) {
                Rows.addScaled(queries.values, head * SIZE, distance * weights.values[head], key, 0, SIZE);
            }
            distance += score(key) < wanted ? step : -step;
        }
        if (Math.abs(score(key) - wanted) > 0.05) {
            throw new IllegalStateException("no key was found for rank " + rank);
        }
        return key;
    }

    private double score(float[] key) {
        return IntStream.range(0, HEADS)
                .mapToDouble(head -> weights.values[head]
                        * Math.max(
                                0,
                                IntStream.range(0, SIZE)
                                        .mapToDouble(i -> queries.values[head * SIZE + i] * key[i])
                                        .sum()))
                .sum();
    }
}
