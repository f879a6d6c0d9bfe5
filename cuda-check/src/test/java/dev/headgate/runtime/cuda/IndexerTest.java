package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.SparseKv;
import dev.headgate.runtime.SparseShape;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** A row with so many keys that the best of its pieces are merged in two levels, beside rows that need one or none. */
class IndexerTest {
    private static final int SIZE = 32;
    private static final int CHOSEN = 16;
    private static final int[] KEYS = {9_000, 100, 900};

    @Test
    void everyRowGetsItsBestKeys() {
        var shape = new SparseShape(
                List.of(SparseShape.Reach.INDEXED), 8, SIZE, 16, SIZE, 1, 16, ElementType.FLOAT32, ElementType.FLOAT32);
        int[] table =
                IntStream.range(0, Math.ceilDiv(KEYS[0], shape.pageTokens())).toArray();
        float[] scores = new float[KEYS[0]];
        MemorySegment host = MemorySegment.ofArray(new float[(int) (table.length * shape.pageBytes() / Float.BYTES)]);
        var random = new SplittableRandom(1);
        for (int key = 0; key < scores.length; key++) {
            scores[key] = random.nextFloat();
            host.set(
                    ValueLayout.JAVA_FLOAT,
                    key / shape.pageTokens() * shape.pageBytes()
                            + shape.keys(0).pageOffset()
                            + key % shape.pageTokens() * (long) shape.keyBytes(),
                    scores[key]);
        }

        Cuda cuda = Gpus.open();
        try (var device = Gpus.device(cuda, ElementType.FLOAT32, 0)) {
            CudaMemory pool = device.allocate(host.byteSize() + shape.tailBytes());
            pool.write(0, host);
            // One token, whose query and weight are all ones.
            Device.Matrix query = ones(device, SIZE);
            Device.Matrix weight = ones(device, 1);
            Device.Activations queries = device.activations(KEYS.length, SIZE);
            Device.Activations weights = device.activations(KEYS.length, 1);
            CudaMemory results = device.allocate((long) KEYS.length * CHOSEN * Float.BYTES);
            var chosen = new CudaDevice.CudaActivations(results.address, KEYS.length, CHOSEN, ElementType.FLOAT32);
            device.compile(KEYS.length, operations -> {
                        operations.embed(query, queries);
                        operations.embed(weight, weights);
                        operations
                                .sparse(new SparseKv(shape, table.length, 1, pool))
                                .select(queries, weights, 0, chosen);
                    })
                    .launch(IntStream.of(KEYS)
                            .mapToObj(keys -> new Span(new int[keys], keys - 1, 1, table, 0, null))
                            .toList())
                    .await();

            float[] found = new float[KEYS.length * CHOSEN];
            results.read(0, MemorySegment.ofArray(found));
            assertThat(IntStream.range(0, found.length).map(i -> (int) found[i]).toArray())
                    .isEqualTo(IntStream.of(KEYS)
                            .flatMap(keys -> IntStream.range(0, keys)
                                    .boxed()
                                    .sorted(Comparator.comparingDouble(key -> -scores[key]))
                                    .limit(CHOSEN)
                                    .mapToInt(key -> key)
                                    .sorted())
                            .toArray());
        }
    }

    private static Device.Matrix ones(Device device, int width) {
        Device.Matrix table = device.matrix(1, width, ElementType.FLOAT32);
        float[] row = new float[width];
        Arrays.fill(row, 1);
        table.write(0, MemorySegment.ofArray(row));
        return table;
    }
}
