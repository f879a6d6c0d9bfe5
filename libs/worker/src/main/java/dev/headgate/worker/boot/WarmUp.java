package dev.headgate.worker.boot;

import dev.headgate.engine.Engine;
import dev.headgate.engine.Job;
import dev.headgate.engine.JobEvent;
import dev.headgate.engine.Limits;
import dev.headgate.engine.pace.Pace;
import dev.headgate.launch.StartupException;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.DoubleConsumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;

/**
 * Runs every kind of step before the worker is ready. Interpreted vector code is hundreds of times slower than
 * compiled, so the first request would otherwise pay seconds for the JIT.
 */
final class WarmUp {
    private static final Duration BUDGET = Duration.ofSeconds(3);
    private static final Duration MEASURING_BUDGET = Duration.ofSeconds(10);
    private static final double STILL_WARMING = 0.8;
    private static final int ROUNDS = 4;
    private static final int STREAMS = 5;
    private static final int PROMPT_TOKENS = 150;
    private static final int OUTPUT_TOKENS = 4;
    private static final List<Sampling> SAMPLINGS =
            List.of(Sampling.greedy(Sampling.NO_LOGPROBS), new Sampling(0.8f, 0.9f, 40, 0, 0, 0, 1.1f, 1, 2));

    private WarmUp() {}

    /** The engine is to be thrown away afterwards, with its cache and its totals. */
    static void run(Engine engine, Limits limits, DoubleConsumer progress) {
        long deadline = System.nanoTime() + BUDGET.toNanos();
        var random = new SplittableRandom(0);
        for (int round = 0; round < ROUNDS && System.nanoTime() - deadline < 0; round++) {
            progress.accept((double) round / ROUNDS);
            generate(engine, limits, random, 1, round == 0 ? 8 : PROMPT_TOKENS, SAMPLINGS.get(0));
            generate(engine, limits, random, STREAMS, 3, SAMPLINGS.get(round % SAMPLINGS.size()));
        }
    }

    /**
     * The self-test that gives admission its first estimate. On a busy host the JIT may still be at work, so it is
     * repeated for as long as it gets much faster.
     */
    static Pace measure(Supplier<Pace> paces, Function<Pace, Engine> engines, Limits limits) {
        long deadline = System.nanoTime() + MEASURING_BUDGET.toNanos();
        double previous = Double.POSITIVE_INFINITY;
        while (true) {
            Pace pace = paces.get();
            generate(engines.apply(pace), limits, new SplittableRandom(1), 1, PROMPT_TOKENS, SAMPLINGS.get(0));
            double seconds = pace.cost().prefillSeconds(0, PROMPT_TOKENS);
            if (seconds > STILL_WARMING * previous || System.nanoTime() - deadline >= 0) {
                return pace;
            }
            previous = seconds;
        }
    }

    private static void generate(
            Engine engine, Limits limits, RandomGenerator random, int streams, int promptTokens, Sampling sampling) {
        int outputTokens = Math.min(OUTPUT_TOKENS, limits.sequenceTokens() - 1);
        int length = Math.min(promptTokens, limits.sequenceTokens() - outputTokens);
        List<Engine.Ticket> tickets = new ArrayList<>();
        for (int i = 0; i < streams; i++) {
            int[] prompt = random.ints(length, 0, limits.vocabulary()).toArray();
            Job job = Job.Generate.locally(Generation.of("warm-up", prompt, outputTokens, new int[0], sampling));
            if (engine.submit(job, WarmUp::check) instanceof Engine.Submission.Accepted(Engine.Ticket ticket)) {
                tickets.add(ticket);
            }
        }
        while (engine.step()) {
            // Until every job has finished.
        }
        tickets.forEach(Engine.Ticket::close);
    }

    private static void check(JobEvent event) {
        if (event instanceof JobEvent.Failed(Failure failure)) {
            throw new StartupException(
                    "the self-test failed: " + failure.message() + "; the checkpoint may be damaged");
        }
    }
}
