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
 * Runs every kind of step before the worker is ready, which tests the weights, gives admission its first estimate, and
 * has the JIT compile the kernels: interpreted vector code is hundreds of times slower.
 *
 * <p>A few dozen tokens are enough, since a kernel's thread waits for the compiler after few calls (cli/jvm).
 */
final class WarmUp {
    /** Priced at the fastest round's speed, so that rounds which waited for the compiler do not use it up. */
    private static final double BUDGET_SECONDS = 1;

    private static final Duration TIME_LIMIT = Duration.ofSeconds(10);
    private static final int MOST_ROUNDS = 14;
    private static final int STREAMS = 5;
    private static final int SHORT_TOKENS = 16;
    private static final int LONG_TOKENS = 150;
    private static final int OUTPUT_TOKENS = 2;
    private static final Sampling GREEDY = Sampling.greedy(Sampling.NO_LOGPROBS);
    private static final Sampling RANDOM = new Sampling(0.8f, 0.9f, 40, 0, 0, 0, 1.1f, 1, 2);

    private final Supplier<Pace> paces;
    private final Function<Pace, Engine> engines;
    private final Limits limits;
    private final RandomGenerator random = new SplittableRandom(0);

    /** @param engines makes one to be thrown away, with its cache and its totals */
    WarmUp(Supplier<Pace> paces, Function<Pace, Engine> engines, Limits limits) {
        this.paces = paces;
        this.engines = engines;
        this.limits = limits;
    }

    Pace run(DoubleConsumer progress) {
        progress.accept(0);
        generate(STREAMS, 2, RANDOM);
        progress.accept(0.3);
        long deadline = System.nanoTime() + TIME_LIMIT.toNanos();
        Pace best = generate(1, SHORT_TOKENS, GREEDY);
        int tokensRun = SHORT_TOKENS;
        for (int round = 1; round < MOST_ROUNDS; round++) {
            progress.accept(0.3 + 0.7 * round / MOST_ROUNDS);
            int tokens = seconds(best) < BUDGET_SECONDS / 4 ? LONG_TOKENS : SHORT_TOKENS;
            if (tokens == LONG_TOKENS) {
                generate(STREAMS, 2, round % 2 == 0 ? GREEDY : RANDOM);
            }
            best = faster(best, generate(1, tokens, GREEDY));
            tokensRun += tokens;
            if (seconds(best) * tokensRun / LONG_TOKENS > BUDGET_SECONDS || System.nanoTime() - deadline >= 0) {
                break;
            }
        }
        return best;
    }

    /** The compiler, and the services that start alongside, can only have slowed a round. */
    private static Pace faster(Pace one, Pace other) {
        return seconds(one) < seconds(other) ? one : other;
    }

    private static double seconds(Pace pace) {
        return pace.cost().prefillSeconds(0, LONG_TOKENS);
    }

    private Pace generate(int streams, int promptTokens, Sampling sampling) {
        Pace pace = paces.get();
        Engine engine = engines.apply(pace);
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
        return pace;
    }

    private static void check(JobEvent event) {
        if (event instanceof JobEvent.Failed(Failure failure)) {
            throw new StartupException(
                    "the self-test failed: " + failure.message() + "; the checkpoint may be damaged");
        }
    }
}
