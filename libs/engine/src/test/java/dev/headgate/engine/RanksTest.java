package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.engine.model.Footprint;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.cpu.CpuDevice;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What holds at one rank count, and between different ones. */
class RanksTest {
    private static final List<Generation> GENERATIONS = IntStream.of(5, 70, 300)
            .mapToObj(length -> TestEngine.generation(
                    new Random(length).ints(length, 0, 512).toArray(), 6, Sampling.greedy(5)))
            .toList();

    @ParameterizedTest
    @ValueSource(strings = {"qwen3", "deepseek-v4"})
    void atOneRankCountTheBitsDependOnNoBatchChunkThreadCountOrCacheHit(String fixture) {
        try (var alone = TestEngine.ofRanks(4, fixture, 1, 512);
                var together = TestEngine.ofRanks(4, fixture, 2, 37)) {
            List<List<String>> expected = GENERATIONS.stream()
                    .map(alone::generate)
                    .map(TestEngine.Run::bits)
                    .toList();
            List<TestEngine.Run> cold = together.generateTogether(GENERATIONS);
            List<TestEngine.Run> warm = together.generateTogether(GENERATIONS);

            assertThat(cold).map(TestEngine.Run::bits).isEqualTo(expected);
            assertThat(warm).map(TestEngine.Run::bits).isEqualTo(expected);
            assertThat(warm.getLast().cachedTokens()).isPositive();
        }
    }

    @ParameterizedTest
    @CsvSource({"llama, 0.26", "deepseek-v4-quantised, 0.7"})
    void aRankLoadsItsShardAndTheDigestIsThatOfTheWhole(String fixture, double mostOfWhole) {
        ModelFolder folder = ModelFolder.local(TestEngine.FIXTURES.resolve(fixture));
        Model model = Model.of(folder.config(), ElementType.BFLOAT16, ElementType.BFLOAT16);
        Weights weights = model.weights(Checkpoint.open(folder));
        Footprint whole = Footprint.onCpu(model, weights, 1);
        Footprint quarter = Footprint.onCpu(model, weights, 4);

        assertThat((double) quarter.weightBytes() / whole.weightBytes()).isBetween(0.25, mostOfWhole);
        assertThat(quarter.unusedTensors()).isEqualTo(whole.unusedTensors());
        try (var device = new CpuDevice(1)) {
            var pool = new PoolShape(model.layout(), 1, 1);
            model.compile(device, weights, pool, device.allocate(pool.bytes()), 1);
            assertThat(Footprint.digest(model, weights)).isEqualTo(weights.digest());
        }
    }

    @ParameterizedTest
    @CsvSource({"llama, 1 2 4 8", "deepseek-v4, 1 2 4", "deepseek-v4-flash, 1 2 4 8", "odd/qwen2-f32-yarn, 1"})
    void onlySomeCountsDivideAModel(String fixture, String counts) {
        Model model = Model.of(
                ModelFolder.local(TestEngine.FIXTURES.resolve(fixture)).config(),
                ElementType.BFLOAT16,
                ElementType.BFLOAT16);

        assertThat(IntStream.rangeClosed(1, 64)
                        .filter(ranks -> model.indivisibleBy(ranks).isEmpty())
                        .mapToObj(Integer::toString))
                .containsExactly(counts.split(" "));
    }
}
