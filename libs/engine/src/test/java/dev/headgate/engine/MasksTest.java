package dev.headgate.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.engine.cache.Background;
import dev.headgate.engine.cache.Tiers;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.modelfiles.Tokenizer;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.runtime.ElementType;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.Executor;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The test plays the masks' thread, so it decides how late each mask is. */
class MasksTest {
    private static final int TOKENS = 12;
    private static final List<byte[]> TEXTS =
            Tokenizer.textOfTokens(ModelFolder.local(TestEngine.FIXTURES.resolve("llama")));
    private static final Grammar.Node LETTER = new Grammar.Node(Grammar.Kind.BYTE, new int[] {'a', 'z'});
    private static final Grammar LETTERS = new Grammar("letters", List.of(repeat(1, 0, 500), LETTER), 0);

    /** 1,600 optional letters, any of which can be the next. */
    private static final Grammar COSTLY =
            new Grammar("costly", List.of(repeat(1, 40, 40), repeat(2, 40, 40), repeat(3, 0, 1), LETTER), 0);

    private static final Grammar HOPELESS = new Grammar(
            "hopeless",
            List.of(repeat(1, 300, 300), repeat(2, 300, 300), new Grammar.Node(Grammar.Kind.SEQUENCE, new int[0])),
            0);

    /** Its clock advances by a second at each reading, so every wait is over at once and every slice is a long one. */
    private static final class ByHand implements Background {
        final Queue<Runnable> tasks = new ArrayDeque<>();
        final List<Runnable> timers = new ArrayList<>();
        long nanos;

        @Override
        public Executor thread(String name) {
            return tasks::add;
        }

        @Override
        public Cancellable after(Duration delay, Runnable task) {
            timers.add(task);
            return () -> timers.remove(task);
        }

        @Override
        public long nanoTime() {
            return nanos += 1_000_000_000;
        }

        void runTasks() {
            for (Runnable task; (task = tasks.poll()) != null; ) {
                task.run();
            }
        }

        void fireTimers() {
            List<Runnable> due = List.copyOf(timers);
            timers.clear();
            due.forEach(Runnable::run);
        }
    }

    private final TestEngine test = new TestEngine("llama", ElementType.FLOAT32, 1, 16, 64);
    private final ByHand background = new ByHand();

    @BeforeEach
    void giveItTheTokensTexts() {
        test.restartWith(new Tiers(background, MemorySegment.NULL, false, null, _ -> {}), new Grammars(TEXTS));
    }

    @AfterEach
    void close() {
        test.close();
    }

    private static Grammar.Node repeat(int node, int least, int most) {
        return new Grammar.Node(Grammar.Kind.REPEAT, new int[] {node, least, most});
    }

    private TestEngine.Run submit(Grammar grammar) {
        var sampling = new Sampling(1, 1, 0, 0, 0, 0, 1, 7, 3, new Steering(Map.of(), grammar, false));
        return test.submit(Job.Generate.locally(
                TestEngine.generation(IntStream.range(5, 45).toArray(), TOKENS, sampling)));
    }

    private void step(int count, Runnable beforeEach) {
        for (int i = 0; i < count; i++) {
            beforeEach.run();
            test.engine.step();
        }
    }

    @Test
    void othersGoOnWhileAMaskIsLateAndLatenessChangesNoToken() {
        TestEngine.Run late = submit(LETTERS);
        TestEngine.Run free = submit(null);

        step(60, () -> {});
        assertThat(free.tokens).hasSize(TOKENS);
        assertThat(late.tokens).isEmpty();

        TestEngine.Run alongside = submit(null);
        for (int token = 0; token < TOKENS; token++) {
            background.runTasks();
            step(3, () -> {});
        }
        TestEngine.Run prompt = submit(LETTERS);
        step(30, background::runTasks);

        assertThat(late.bits()).hasSize(TOKENS).isEqualTo(prompt.bits()).isNotEqualTo(free.bits());
        assertThat(alongside.bits()).isEqualTo(free.bits());
        assertThat(late.tokens)
                .allSatisfy(token -> assertThat(TEXTS.get(token.id())[0]).isBetween((byte) 'a', (byte) 'z'));
    }

    @Test
    void aCostlyMaskPausesBetweenItsSlicesAndHoldsUpNoCheapOne() {
        TestEngine.Run costly = submit(COSTLY);
        TestEngine.Run cheap = submit(LETTERS);

        step(40, background::runTasks);
        assertThat(cheap.tokens).hasSize(TOKENS);
        assertThat(costly.tokens).isEmpty();
        assertThat(background.timers).hasSize(1);

        costly.ticket.close();
        test.engine.step();
        background.fireTimers();
        background.runTasks();
        assertThat(background.timers).as("work on a mask that nobody waits for").isEmpty();
        assertThat(test.engine.load().runningRequests()).isZero();
    }

    @Test
    void aMaskOfManySlicesIsTheSameAsOneOfOne() {
        TestEngine.Run sliced = submit(COSTLY);
        step(5, background::runTasks);
        assertThat(sliced.tokens).isEmpty();

        step(300, () -> {
            background.fireTimers();
            background.runTasks();
        });
        TestEngine.Run cheap = submit(LETTERS);
        step(30, background::runTasks);

        assertThat(sliced.bits()).hasSize(TOKENS).isEqualTo(cheap.bits());
    }

    @Test
    void aGrammarThatIsTooCostlyFailsOnlyItsOwnRequest() {
        TestEngine.Run hopeless = submit(HOPELESS);
        TestEngine.Run cheap = submit(LETTERS);

        step(40, background::runTasks);

        assertThat(((JobEvent.Failed) hopeless.events.getLast()).failure().cause())
                .isEqualTo(Failure.Cause.GRAMMAR_FAILED);
        assertThat(cheap.tokens).hasSize(TOKENS);
    }
}
