package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import dev.headgate.protocol.message.Token;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The logprobs of a prompt's own tokens. */
class ScoringTest {
    @ParameterizedTest
    @CsvSource({"llama, 1, 512", "llama, 2, 50", "deepseek-v4, 1, 512"})
    void areTheBitsThatGeneratingThoseTokensGave(String fixture, int ranks, int chunkTokens) {
        var sampling = new Sampling(1, 1, 0, 0, 0, 0, 1, 7, 3);
        int[] start = new Random(1).ints(250, 0, 512).toArray();
        try (var rig = TestEngine.ofRanks(ranks, fixture, 1, chunkTokens)) {
            List<Token> generated = rig.generate(TestEngine.generation(start, 20, sampling)).tokens;
            int[] whole = IntStream.concat(
                            IntStream.of(start), generated.stream().mapToInt(Token::id))
                    .toArray();

            List<Token> scored = rig
                    .generate(TestEngine.generation(whole, 2, sampling.with(7, new Steering(Map.of(), null, true)))
                            .within("apart"))
                    .events
                    .stream()
                    .flatMap(event -> event instanceof JobEvent.Prefilled prefilled
                            ? prefilled.progress().scored().stream()
                            : Stream.empty())
                    .toList();

            assertThat(scored)
                    .map(Token::index)
                    .isEqualTo(IntStream.range(1, whole.length).boxed().toList());
            assertThat(scored.subList(start.length - 1, scored.size()))
                    .usingRecursiveFieldByFieldElementComparatorIgnoringFields("index")
                    .isEqualTo(generated);
        }
    }
}
