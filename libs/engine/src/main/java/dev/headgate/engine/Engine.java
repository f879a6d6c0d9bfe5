package dev.headgate.engine;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.cache.TieredCache;
import dev.headgate.engine.cache.Tiers;
import dev.headgate.engine.draft.Speculation;
import dev.headgate.engine.grammar.Grammars;
import dev.headgate.engine.grammar.Masks;
import dev.headgate.engine.pace.Pace;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Token;
import dev.headgate.runtime.Program;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Runs jobs in steps: plan, run, apply. One thread calls {@link #launch} and {@link #complete} in turn; any thread may
 * submit jobs and use their tickets, which take effect between steps.
 */
public final class Engine {

    /** A submitted job. Its owner closes it however it ends. */
    public interface Ticket extends AutoCloseable {
        /** Answers {@link JobEvent.Reserved}: the slots are filled and confirmed, and {@code first} follows them. */
        void filled(Token first);

        /** The same, with the seal of each page that was filled, so that none is read again. */
        default void filled(Token first, IntUnaryOperator sealOfPage) {
            filled(first);
        }

        /** Those of the slices of a page that {@link JobEvent.Prefilled} has reported full; none if they are not known. */
        default int[] checksums(int page) {
            return new int[0];
        }

        /** Stops the job and frees its slots. No transfer may be able to write to them any more. */
        @Override
        void close();
    }

    /** The answer to a submission. */
    public sealed interface Submission {
        record Accepted(Ticket ticket) implements Submission {}

        record Refused(Failure failure) implements Submission {}
    }

    /**
     * A sign of life.
     *
     * @param turn changes each time the engine's thread takes its commands
     * @param expectedSeconds how long the running step should take
     */
    public record Pulse(long turn, boolean busy, double expectedSeconds) {}

    private record Flight(List<Scheduler.Work> step, List<Span> spans, Program.Launch launch, long startNanos) {}

    private final Program program;
    private final Limits limits;
    private final int pageTokens;
    private final Masks masks;
    private final Pace pace;
    private final Runnable wake;
    private final Totals totals = new Totals();
    private final TieredCache cache;
    private final Roster roster;
    private final Scheduler scheduler;
    private final Results results;
    private final Speculator speculator;
    private final Outbox outbox = new Outbox();
    private final AtomicLong arrivals = new AtomicLong();

    /** Bounds the inbox too: an open ticket has at most three commands in it, and the cache bounds its own. */
    private final AtomicInteger openTickets = new AtomicInteger();

    private final Queue<Runnable> inbox = new ConcurrentLinkedQueue<>();
    private volatile LoadReport.Load load = LoadReport.Load.IDLE;
    private volatile Pulse pulse = new Pulse(0, false, 0);
    private @Nullable Flight flight;

    /** What the drafts for the next step took. */
    private long draftingNanos;

    /** With no tier behind its pool. */
    public Engine(Program program, KvPool blocks, Limits limits, Pace pace, Runnable wake) {
        this(program, blocks, Tiers.none(), limits, pace, wake);
    }

    public Engine(Program program, KvPool blocks, Tiers tiers, Limits limits, Pace pace, Runnable wake) {
        this(program, blocks, tiers, limits, Grammars.without(limits.vocabulary()), pace, wake);
    }

    public Engine(
            Program program, KvPool blocks, Tiers tiers, Limits limits, Grammars grammars, Pace pace, Runnable wake) {
        this(program, blocks, tiers, limits, grammars, Speculation.NONE, pace, wake);
    }

    /** @param wake tells the engine's thread that a command or a mask is waiting */
    public Engine(
            Program program,
            KvPool blocks,
            Tiers tiers,
            Limits limits,
            Grammars grammars,
            Speculation speculation,
            Pace pace,
            Runnable wake) {
        PoolShape pool = blocks.shape();
        if (speculation.draftTokens() > 0 && pool.layout().tail() != null) {
            throw new IllegalArgumentException("a recurrent state cannot be taken back after a wrong guess");
        }
        if (pool.layout().pagesFor(limits.sequenceTokens()) > pool.pages()) {
            throw new IllegalArgumentException(
                    "the pool cannot hold one sequence of " + limits.sequenceTokens() + " tokens");
        }
        this.program = program;
        this.limits = limits;
        this.pageTokens = pool.layout().pageTokens();
        this.masks = new Masks(grammars, tiers.background(), wake);
        this.pace = pace;
        this.wake = wake;
        this.speculator = new Speculator(speculation, limits.vocabulary());
        this.cache = new TieredCache(blocks, tiers, pace::cost, this::post);
        this.roster = new Roster(cache.device(), totals);
        this.scheduler = new Scheduler(roster, cache, pool.layout(), limits, totals);
        this.results = new Results(roster, cache.device(), pool.layout(), totals);
    }

    public TieredCache cache() {
        return cache;
    }

    public LoadReport.Load load() {
        return load;
    }

    public Cost cost() {
        return pace.cost();
    }

    public Pulse pulse() {
        Pulse last = pulse;
        return last.busy() || inbox.isEmpty() ? last : new Pulse(last.turn(), true, 0);
    }

    /** Whether every ticket has been closed, and the engine has seen that. */
    public boolean idle() {
        return openTickets.get() == 0;
    }

    /** Prompt tokens still to be computed. Only the engine's thread may ask. */
    public long pendingTokens() {
        return roster.pendingTokens();
    }

    public Totals totals() {
        return totals;
    }

    /** The events of a step reach {@code thread} as one task, for all jobs that name it. */
    public Submission submit(Job job, Executor thread, Consumer<JobEvent> listener) {
        return submit(job, event -> outbox.add(thread, () -> listener.accept(event)));
    }

    public Submission submit(Job job, Consumer<JobEvent> listener) {
        Optional<String> violation = limits.violatedBy(job);
        if (violation.isPresent()) {
            return new Submission.Refused(new Failure(Failure.Cause.INVALID_REQUEST, violation.get()));
        }
        long capacity = (long) limits.runningRequests() + limits.queuedRequests();
        if (openTickets.incrementAndGet() > capacity) {
            openTickets.decrementAndGet();
            return new Submission.Refused(
                    new Failure(Failure.Cause.UNAVAILABLE, "the worker already holds " + capacity + " requests"));
        }
        var sequence = new Sequence(job, arrivals.getAndIncrement(), pageTokens, masks, listener);
        post(() -> roster.add(sequence));
        return new Submission.Accepted(new SequenceTicket(sequence));
    }

    /** Takes the waiting commands and starts a step. False means that there is nothing to do until it is woken. */
    public boolean launch() {
        if (flight != null) {
            throw new IllegalStateException("the last step is not complete");
        }
        long startNanos = pace.nanoTime();
        long turn = pulse.turn() + 1;
        pulse = new Pulse(turn, true, 0);
        for (Runnable command; (command = inbox.poll()) != null; ) {
            command.run();
        }
        List<Scheduler.Work> step = masks.worthWaitingFor() ? List.of() : scheduler.plan();
        load = roster.load();
        outbox.flush();
        if (step.isEmpty()) {
            pulse = new Pulse(turn, false, 0);
            return false;
        }
        List<Span> spans = step.stream().map(Scheduler.Work::span).toList();
        pulse = new Pulse(turn, true, pace.expectedSeconds(spans));
        long graphs = program.graphLaunches();
        flight = new Flight(step, spans, program.launch(spans), startNanos);
        (program.graphLaunches() > graphs ? totals.graphSteps : totals.eagerSteps).incrementAndGet();
        return true;
    }

    /** Waits for the launched step and reports its results. */
    public void complete() {
        Flight landed = requireNonNull(flight, "no step was launched");
        flight = null;
        List<Sample> samples = landed.launch().await();
        long nanos = pace.nanoTime() - landed.startNanos();
        masks.stepTook(nanos);
        // Decoding sequences come first in a step, and prompts last.
        boolean prefills = landed.step().getLast().sequence().prefilling();
        totals.decodeStepNanos.addAndGet(landed.step().getFirst().sequence().decoding() ? nanos + draftingNanos : 0);
        totals.promptStepNanos.addAndGet(prefills ? nanos : 0);
        if (!prefills) {
            speculator.stepTook(landed.spans(), nanos / 1e9);
        }
        long acceptedBefore = totals.acceptedTokens();
        List<Sequence> extended = results.apply(landed.step(), samples);
        pace.record(landed.spans(), (nanos + draftingNanos) / 1e9, totals.acceptedTokens() - acceptedBefore);
        outbox.flush();

        long draftedFrom = pace.nanoTime();
        if (!roster.busy()) {
            speculator.draft(extended);
        }
        draftingNanos = extended.isEmpty() ? 0 : pace.nanoTime() - draftedFrom;
        extended.forEach(Sequence::startMask);
    }

    /** One whole step, if there is anything to do. */
    public boolean step() {
        if (!launch()) {
            return false;
        }
        complete();
        return true;
    }

    private void post(Runnable command) {
        inbox.add(command);
        wake.run();
    }

    private final class SequenceTicket implements Ticket {
        private final Sequence sequence;
        private final AtomicBoolean closed = new AtomicBoolean();

        SequenceTicket(Sequence sequence) {
            this.sequence = sequence;
        }

        @Override
        public void filled(Token first) {
            post(() -> results.filled(sequence, first, null));
        }

        @Override
        public void filled(Token first, IntUnaryOperator sealOfPage) {
            post(() -> results.filled(sequence, first, sealOfPage));
        }

        @Override
        public int[] checksums(int page) {
            int[][] known = sequence.pageChecksums;
            return page < known.length ? known[page] : new int[0];
        }

        @Override
        public void close() {
            if (closed.compareAndSet(false, true)) {
                post(() -> {
                    roster.end(sequence);
                    openTickets.decrementAndGet();
                });
            }
        }
    }
}
