package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.engine.draft.Guesser;
import dev.headgate.engine.draft.Speculation;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.modelfiles.Tokenizer;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import dev.headgate.protocol.message.Token;
import dev.headgate.runtime.Draw;
import dev.headgate.runtime.ElementType;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.IntFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Output with drafts is compared, bit for bit, with output without them. */
class SpeculationTest {
    private static final int TOKENS = 70;
    private static final List<byte[]> TEXTS =
            Tokenizer.textOfTokens(ModelFolder.local(TestEngine.FIXTURES.resolve("llama")));
    private static final Sampling WARM = new Sampling(0.9f, 0.9f, 50, 0.01f, 0.3f, 0.2f, 1.1f, 42, 3);

    /** Up to 90 letters, so that the masks change towards the end. */
    private static final Grammar LETTERS = new Grammar(
            "letters",
            List.of(
                    new Grammar.Node(Grammar.Kind.REPEAT, new int[] {1, 60, 90}),
                    new Grammar.Node(Grammar.Kind.BYTE, new int[] {'a', 'z'})),
            0);

    private final TestEngine test = rig("llama", 64);

    /** Knows the output, but is wrong at every sixth position. */
    private record Informed(TokenChain chain, int[] sequence) implements Guesser {
        @Override
        public double[] chances(int most) {
            return DoubleStream.generate(() -> 0.99).limit(most).toArray();
        }

        @Override
        public int[] guess(int count, IntFunction<Draw> draws) {
            return IntStream.range(chain.length(), chain.length() + count)
                    .map(at -> at >= sequence.length ? 9 : at % 6 == 0 ? sequence[at] ^ 1 : sequence[at])
                    .toArray();
        }
    }

    @AfterEach
    void close() {
        test.close();
    }

    static Stream<Generation> requests() {
        return Stream.of(
                request(1, Sampling.greedy(3)),
                request(2, WARM),
                request(3, new Sampling(1, 1, 0, 0, 0, 0, 1, 7, 3, new Steering(Map.of(), LETTERS, false)), 2),
                request(4, new Sampling(0, 1, 0, 0, 0, 2, 1, 7, 3, new Steering(Map.of(2, 100f), null, false, 23)), 2));
    }

    @ParameterizedTest
    @MethodSource("requests")
    void rightAndWrongGuessesChangeNoTokenAndNoLogprob(Generation request) {
        TestEngine.Run plain = plain(request);

        test.restartWith(informed(List.of(request), List.of(plain)), new Grammars(TEXTS));
        TestEngine.Run drafted = test.generate(request);

        assertThat(drafted.bits()).isEqualTo(plain.bits());
        assertThat(drafted.events.getLast()).isEqualTo(plain.events.getLast());
        assertSomeAcceptedAndSomeRejected(test);
        assertThat(test.engine.totals().steps()).isLessThan(plain.tokens.size() / 2);
    }

    @Test
    void aStopTokenInsideARightDraftEndsTheOutputThere() {
        TestEngine.Run whole = plain(request(2, WARM));
        Generation stopping = request(2, WARM, whole.tokens.get(20).id());
        List<String> expected = plain(stopping).bits();

        test.restartWith(informed(List.of(stopping), List.of(whole)), new Grammars(TEXTS));

        assertThat(test.generate(stopping).bits()).isEqualTo(expected).hasSizeLessThan(22);
        assertSomeAcceptedAndSomeRejected(test);
    }

    @Test
    void pagesWrittenUnderDraftsServeTheNextTurnAndAnotherEngineGoesOn() {
        Generation request = request(2, WARM);
        TestEngine.Run plain = plain(request);
        test.restartWith(informed(List.of(request), List.of(plain)), new Grammars(TEXTS));
        test.generate(request);

        TestEngine.Run resumed = test.generate(request.resumed(1, Arrays.copyOf(ids(plain), 60)));

        assertThat(resumed.cachedTokens()).isEqualTo(96);
        assertThat(resumed.bits()).isEqualTo(plain.bits().subList(60, TOKENS));
    }

    @Test
    void aBatchGivesTheSameAlsoThroughPreemption() {
        List<Generation> requests = List.of(request(1, Sampling.greedy(3)), request(2, WARM), request(5, WARM));
        List<TestEngine.Run> plain = requests.stream().map(this::plain).toList();
        try (TestEngine small = rig("llama", 10)) {
            small.restartWith(informed(requests, plain), new Grammars(TEXTS));

            assertThat(small.generateTogether(requests))
                    .map(TestEngine.Run::bits)
                    .isEqualTo(plain.stream().map(TestEngine.Run::bits).toList());
            assertThat(small.engine.totals().preemptions()).isPositive();
            assertSomeAcceptedAndSomeRejected(small);
        }
    }

    @Test
    void ngramsGuessAnOutputThatRepeatsItself() {
        Generation request =
                request(1, new Sampling(1, 1, 0, 0, 0, 0, 1, 7, 3, new Steering(Map.of(7, 40f, 8, 37f), null, false)));
        TestEngine.Run plain = plain(request);

        test.restartWith(Speculation.ofNgrams(15), new Grammars(TEXTS));

        assertThat(test.generate(request).bits()).isEqualTo(plain.bits());
        assertSomeAcceptedAndSomeRejected(test);
    }

    /** The same weights guess every token, so its own cache must follow the sequence exactly. Rounded ones miss some. */
    @Test
    void aDraftModelSamplesWithTheSameRandomNumbers() {
        Generation request =
                TestEngine.generation(new SplittableRandom(1).ints(150, 0, 512).toArray(), TOKENS, WARM);
        TestEngine.Run plain = plain(request);
        try (TestEngine same = rig("llama", 8);
                TestEngine rounded = TestEngine.ofInt8(1, "llama")) {
            test.restartWith(same.asDraftModel().speculation(4), new Grammars(TEXTS));
            for (int round = 1; round <= 2; round++) {
                assertThat(test.generate(request).bits()).isEqualTo(plain.bits());
                assertThat(test.engine.totals().acceptedTokens())
                        .isEqualTo(test.engine.totals().draftedTokens())
                        .isGreaterThan(round * TOKENS / 2);
            }

            test.restartWith(rounded.asDraftModel().speculation(4), new Grammars(TEXTS));
            assertThat(test.generate(request).bits()).isEqualTo(plain.bits());
            assertSomeAcceptedAndSomeRejected(test);
        }
    }

    @Test
    void nothingIsDraftedWhileOthersWait() {
        Generation request = request(2, WARM);
        test.restartWith(informed(List.of(request), List.of(plain(request))), new Grammars(TEXTS));
        List<TestEngine.Run> runs = Collections.nCopies(17, request).stream()
                .map(each -> test.submit(Job.Generate.locally(each)))
                .toList();

        while (runs.getFirst().tokens.size() < TOKENS - 1) {
            test.engine.step();
        }

        assertThat(test.engine.totals().draftedTokens()).isZero();
    }

    @Test
    void aModelWithARecurrentStateIsRefused() {
        try (TestEngine stateful = rig("qwen3.5", 8)) {
            assertThatThrownBy(() -> stateful.restartWith(Speculation.ofNgrams(3), Grammars.without(512)))
                    .hasMessageContaining("recurrent state");
        }
    }

    private static void assertSomeAcceptedAndSomeRejected(TestEngine rig) {
        assertThat(rig.engine.totals().acceptedTokens())
                .isPositive()
                .isLessThan(rig.engine.totals().draftedTokens());
    }

    private TestEngine.Run plain(Generation request) {
        test.restartWith(Speculation.NONE, new Grammars(TEXTS));
        return test.generate(request);
    }

    private static Speculation informed(List<Generation> requests, List<TestEngine.Run> outputs) {
        List<int[]> sequences = IntStream.range(0, requests.size())
                .mapToObj(i -> IntStream.concat(
                                IntStream.of(requests.get(i).promptIds()), IntStream.of(ids(outputs.get(i))))
                        .toArray())
                .toList();
        return new Speculation(
                chain -> new Informed(
                        chain,
                        sequences.stream()
                                .filter(known -> known[0] == chain.tokens()[0])
                                .findFirst()
                                .orElseThrow()),
                7);
    }

    private static int[] ids(TestEngine.Run run) {
        return run.tokens.stream().mapToInt(Token::id).toArray();
    }

    private static Generation request(int seed, Sampling sampling, int... stops) {
        return Generation.of("test", new SplittableRandom(seed).ints(40, 0, 512).toArray(), TOKENS, stops, sampling);
    }

    private static TestEngine rig(String fixture, int pages) {
        return new TestEngine(fixture, ElementType.BFLOAT16, 2, 64, pages);
    }
}
