package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Token;
import dev.headgate.runtime.ElementType;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class EngineTest {
    @AutoClose
    private final TestEngine rig = new TestEngine("qwen2", ElementType.BFLOAT16, 2, 64, 10);

    private static Generation request(int seed, int promptTokens, int maxTokens) {
        return TestEngine.generation(
                new SplittableRandom(seed).ints(promptTokens, 0, 512).toArray(), maxTokens, Sampling.greedy(0));
    }

    @Test
    void aStopTokenIsEmittedAndEndsTheOutput() {
        Generation plain = request(1, 9, 12);
        int stop = rig.generate(plain).tokens.get(4).id();

        TestEngine.Run run =
                rig.generate(Generation.of("test", plain.promptIds(), 12, new int[] {stop}, plain.sampling()));

        assertThat(run.tokens)
                .hasSizeLessThanOrEqualTo(5)
                .last()
                .extracting(Token::id)
                .isEqualTo(stop);
        assertThat(run.events.getLast()).isEqualTo(new JobEvent.Finished(FinishReason.STOP));
    }

    @Test
    void closingATicketStopsItsWorkAtTheNextStepAndFreesItsPages() {
        TestEngine.Run run = rig.submit(Job.Generate.locally(request(1, 200, 50)));
        rig.engine.step();
        assertThat(rig.engine.load().pagesInUse()).isEqualTo(7);

        run.ticket.close();

        assertThat(rig.engine.step()).isFalse();
        assertThat(rig.engine.totals().prefilledTokens()).isEqualTo(64);
        assertThat(rig.engine.load()).isEqualTo(LoadReport.Load.IDLE);
    }

    @Test
    void lentPagesStayPinnedUntilTheirTicketCloses() {
        TestEngine.Run first = rig.submit(new Job.Lend(request(1, 200, 5), null));
        TestEngine.Run second = rig.submit(new Job.Lend(request(2, 200, 5), null));
        rig.runUntilIdle();
        assertThat(((JobEvent.Prefilled) first.events.getLast()).firstTokens()).hasSize(1);
        assertThat(second.events).isEmpty();

        first.ticket.close();
        rig.runUntilIdle();

        assertThat(((JobEvent.Prefilled) second.events.getLast()).firstTokens()).hasSize(1);
    }

    @Test
    void aSequenceThatIsBeingFilledIsNeverPreempted() {
        TestEngine.Run old = rig.submit(Job.Generate.locally(request(1, 30, 200)));
        TestEngine.Run receiving = rig.submit(new Job.Generate(request(2, 200, 5), 0, true));
        rig.runUntilIdle();

        assertThat(receiving.events).singleElement().isInstanceOf(JobEvent.Reserved.class);
        assertThat(rig.engine.load()).isEqualTo(new LoadReport.Load(1, 1, 7));

        receiving.ticket.close();
        rig.runUntilIdle();
        assertThat(old.tokens).hasSize(200);
    }

    @Test
    void promptsShareAStepWithDecodingOnlyUpToACap() {
        TestEngine.Run stream = rig.submit(Job.Generate.locally(request(1, 4, 50)));
        rig.engine.step();
        rig.submit(Job.Generate.locally(request(2, 200, 1)));

        rig.engine.step();

        assertThat(stream.tokens).hasSize(2);
        assertThat(rig.engine.totals().prefilledTokens()).isEqualTo(4 + 16);
    }

    @Test
    void theLeastRecentlyUsedPrefixIsEvictedFromItsEnd() {
        rig.generate(request(1, 129, 1));
        rig.generate(request(2, 129, 1));
        rig.generate(request(3, 97, 1));

        assertThat(rig.generate(request(2, 129, 1)).cachedTokens()).isEqualTo(128);
        assertThat(rig.generate(request(1, 129, 1)).cachedTokens()).isEqualTo(64);
    }

    @Test
    void aSequenceMayFillTheWholePool() {
        assertThat(rig.generate(request(1, 300, 20)).tokens).hasSize(20);
    }

    @Test
    void refusesWhatCanNeverRunAndWhatIsPastItsBound() {
        assertThat(refusal(request(1, 300, 21)).message()).contains("321 tokens");
        assertThat(refusal(TestEngine.generation(new int[] {512}, 1, Sampling.greedy(0)))
                        .message())
                .contains("vocabulary");

        IntStream.range(0, 20).forEach(seed -> rig.submit(Job.Generate.locally(request(seed, 3, 1))));
        assertThat(refusal(request(1, 3, 1)).cause()).isEqualTo(Failure.Cause.UNAVAILABLE);
    }

    private Failure refusal(Generation generation) {
        return ((Engine.Submission.Refused) rig.engine.submit(Job.Generate.locally(generation), _ -> {})).failure();
    }
}
