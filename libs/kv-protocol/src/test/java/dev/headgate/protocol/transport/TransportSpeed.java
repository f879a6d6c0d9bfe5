package dev.headgate.protocol.transport;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** Each transport's speed beside a plain copy of the same pages. Its figures are in docs/performance.md. */
final class TransportSpeed {
    /** SmolLM2's page, in bfloat16. */
    private static final CacheLayout LAYOUT =
            new CacheLayout(32, List.of(new CacheLayout.Group("kv", "bfloat16", 3, 1, 7680)), null);

    private static final PoolShape SHAPE = new PoolShape(LAYOUT, 364, 0);
    private static final int ROUNDS = 21;
    private static final int WARM_UP_ROUNDS = 5;

    /** As in a KV transfer. */
    private static final int READS_UNDER_WAY = 4;

    private TransportSpeed() {}

    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[0]);
        Map<String, PoolPair> poolPairs = new LinkedHashMap<>();
        Map<String, List<Double>> seconds = new LinkedHashMap<>();
        List<Integer> order =
                new ArrayList<>(IntStream.range(0, SHAPE.pages()).boxed().toList());
        Collections.shuffle(order, new Random(1));
        try {
            for (String name : TransportPair.NAMES) {
                poolPairs.put(name, new PoolPair(name, SHAPE, 1, 1, folder));
            }
            for (int round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++) {
                time(seconds, "memory copy", () -> copy(poolPairs.get("shm"), order));
                poolPairs.forEach((name, pools) -> {
                    pools.toRanks.getFirst().fill((byte) 0);
                    time(seconds, name, () -> read(pools, order));
                    assertThat(pools.to.seals(Block.Kind.PAGE, 0, SHAPE.pages() - 1))
                            .isEqualTo(pools.from.seals(Block.Kind.PAGE, order.getFirst(), order.getLast()));
                });
            }
        } finally {
            for (PoolPair pools : poolPairs.values()) {
                pools.close();
            }
        }
        double copying = median(seconds.get("memory copy"));
        seconds.forEach((name, all) -> System.out.printf(
                "%-12s %6.2f GB/s %5.0f%%%n", name, SHAPE.bytes() / median(all) / 1e9, 100 * copying / median(all)));
    }

    private static void copy(PoolPair pools, List<Integer> order) {
        for (int slot = 0; slot < order.size(); slot++) {
            pools.to.block(Block.Kind.PAGE, slot).copyFrom(pools.from.block(Block.Kind.PAGE, order.get(slot)));
        }
    }

    private static void read(PoolPair pools, List<Integer> order) {
        Queue<CompletableFuture<?>> underWay = new ArrayDeque<>();
        for (int slot = 0; slot < order.size(); slot++) {
            if (underWay.size() == READS_UNDER_WAY) {
                underWay.remove().join();
            }
            underWay.add(pools.read(Block.Kind.PAGE, order.get(slot), slot));
        }
        underWay.forEach(CompletableFuture::join);
    }

    private static void time(Map<String, List<Double>> seconds, String name, Runnable work) {
        long start = System.nanoTime();
        work.run();
        seconds.computeIfAbsent(name, _ -> new ArrayList<>()).add((System.nanoTime() - start) / 1e9);
    }

    private static double median(List<Double> rounds) {
        return rounds.stream().skip(WARM_UP_ROUNDS).sorted().toList().get(ROUNDS / 2);
    }
}
