package dev.headgate.engine.grammar;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.cache.Background;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.protocol.net.Cancellable;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Works out masks on a thread of its own, so that a slow one delays only its request, which sits out the steps until it
 * is ready. Each mask gets one slice of work at once. Those that need more take turns, and get a small share of a core
 * between them, since the kernels of this worker or another may be using every core. The engine's thread calls all methods.
 */
public final class Masks {
    private static final long STEPS_PER_SLICE = 20_000;

    /** Slow masks work for one part in this many of the time, and can save up their share of {@link #SAVED}. */
    private static final int SLOW_SHARE = 20;

    private static final Duration SAVED = Duration.ofSeconds(1);

    /** Missing a step would halve a stream's speed, so the engine waits for first slices, for up to this share of its time. */
    private static final double PATIENCE_PER_STEP = 0.05;

    private final Grammars grammars;
    private final Background background;
    private final Executor thread;
    private final Runnable wake;
    private final AtomicInteger inFirstSlice = new AtomicInteger();

    /** The mask thread's own. An output has one here at most, apart from those that it has given up. */
    private final Queue<Mask> slow = new ArrayDeque<>();

    private boolean slowTurnDue;
    private long shareUsedUntilNanos;

    private long patienceNanos;
    private long waitingSinceNanos;
    private @Nullable Cancellable endOfWait;

    /** @param wake tells the engine's thread that a mask is ready, or that it has waited long enough */
    public Masks(Grammars grammars, Background background, Runnable wake) {
        this.grammars = grammars;
        this.background = background;
        this.thread = background.thread("masks");
        this.shareUsedUntilNanos = background.nanoTime() - SAVED.toNanos();
        this.wake = wake;
    }

    public Grammars.Cursor follow(Grammar grammar, int[] stopTokenIds) {
        return grammars.follow(grammar, stopTokenIds);
    }

    /** Starts on {@link Grammars.Cursor#allowedAfter}. The tokens before {@code end} must not change. */
    public Mask start(Grammars.Cursor cursor, int[] sequence, int outputStart, int end) {
        return start(cursor, sequence, outputStart, end, new int[0]);
    }

    /** What is left of the first slice goes to the masks that follow each token of {@code draft}. */
    public Mask start(Grammars.Cursor cursor, int[] sequence, int outputStart, int end, int[] draft) {
        var mask = new Mask(cursor, sequence, outputStart, end);
        inFirstSlice.incrementAndGet();
        thread.execute(() -> {
            if (mask.work()) {
                mask.lookAhead(draft);
            } else {
                slow.add(mask);
                if (!slowTurnDue) {
                    slowTurnAfter(0);
                }
            }
            inFirstSlice.decrementAndGet();
            wake.run();
        });
        return mask;
    }

    /** Whether to put the next step off until the engine is woken. */
    public boolean worthWaitingFor() {
        long nowNanos = background.nanoTime();
        if (endOfWait != null) {
            patienceNanos -= nowNanos - waitingSinceNanos;
        }
        waitingSinceNanos = nowNanos;
        boolean waits = inFirstSlice.get() > 0 && patienceNanos > 0;
        if (waits && endOfWait == null) {
            endOfWait = background.after(Duration.ofNanos(patienceNanos), wake);
        } else if (!waits && endOfWait != null) {
            endOfWait.cancel();
            endOfWait = null;
        }
        return waits;
    }

    /** Patience that was not needed is kept, up to the length of one step. */
    public void stepTook(long nanos) {
        patienceNanos = Math.min(nanos, patienceNanos + (long) (PATIENCE_PER_STEP * nanos));
    }

    private void slowTurnAfter(long pauseNanos) {
        slowTurnDue = true;
        if (pauseNanos <= 0) {
            thread.execute(this::slowTurn);
        } else {
            background.after(Duration.ofNanos(pauseNanos), () -> thread.execute(this::slowTurn));
        }
    }

    private void slowTurn() {
        slow.removeIf(mask -> mask.givenUp);
        Mask mask = slow.poll();
        slowTurnDue = false;
        if (mask == null) {
            return;
        }
        long startNanos = background.nanoTime();
        if (mask.work()) {
            wake.run();
        } else {
            slow.add(mask);
        }
        long endNanos = background.nanoTime();
        shareUsedUntilNanos =
                Math.max(shareUsedUntilNanos, startNanos - SAVED.toNanos()) + SLOW_SHARE * (endNanos - startNanos);
        slowTurnAfter(shareUsedUntilNanos - endNanos);
    }

    /** The tokens that one output may go on with. */
    public static final class Mask {
        private final Grammars.Cursor cursor;
        private final int[] sequence;
        private final int outputStart;
        private final int end;
        private volatile int @Nullable [] allowed;
        private volatile @Nullable RuntimeException failure;
        private volatile boolean givenUp;
        private final List<int[]> ahead = new CopyOnWriteArrayList<>();

        private Mask(Grammars.Cursor cursor, int[] sequence, int outputStart, int end) {
            this.cursor = cursor;
            this.sequence = sequence;
            this.outputStart = outputStart;
            this.end = end;
        }

        public boolean isReady() {
            return allowed != null || failure != null;
        }

        /** @throws GrammarException if no token may come, or that took too long to find */
        public int[] allowed() {
            int[] found = allowed;
            if (found == null) {
                throw requireNonNull(failure, "a mask was used before it was ready");
            }
            return found;
        }

        /** Those that follow the first tokens of the draft, as far as they have been found. It only grows. */
        public List<int[]> ahead() {
            return ahead;
        }

        private void lookAhead(int[] draft) {
            int[] first = allowed;
            if (first != null && draft.length > 0) {
                cursor.lookAhead(first, draft, ahead::add);
            }
        }

        public void giveUp() {
            givenUp = true;
        }

        /** One slice. False if it needs another. */
        private boolean work() {
            try {
                allowed = givenUp ? null : cursor.allowedWithin(STEPS_PER_SLICE, sequence, outputStart, end);
            } catch (RuntimeException e) {
                failure = e;
            }
            return givenUp || isReady();
        }
    }
}
