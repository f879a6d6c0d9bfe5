package dev.headgate.router.workers.engine;

import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.request.Seconds;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The prompts that an engine has been sent and has not finished. It reports no progress, so they are taken to be
 * computed in turn at its known pace, and each first token sets that right. The time between first tokens teaches the
 * pace.
 */
final class PromptLane {
    private static final Duration TICK = Duration.ofMillis(50);

    /** While a prompt is computed, the other streams take at most one step for so many of its tokens. */
    private static final int TOKENS_PER_STEP = 64;

    private static final int STEPS_OF_GRACE = 16;

    interface Listener {
        /** @param share of its uncached tokens, from 0 to 1 */
        void onProgress(double share);

        /** Only for a prompt whose end will not show. */
        void onPresumedDone();
    }

    final class Prompt {
        private final PromptWork work;
        private final int totalTokens;
        private final boolean shows;
        private final Listener listener;
        private final long sentNanos = loop.nanoTime();
        private final boolean first = pending.isEmpty();
        private final double sentAtSteps = steps;

        /** Its own and that of those before it. */
        private final PromptWork due;

        private boolean followed;

        private Prompt(PromptWork work, int totalTokens, boolean shows, Listener listener) {
            this.work = work;
            this.due = pendingWork.plus(work);
            this.totalTokens = totalTokens;
            this.shows = shows;
            this.listener = listener;
        }

        /** Whether it had the engine's prefill to itself. */
        boolean wasAlone() {
            return first && !followed;
        }
    }

    private final Loop loop;
    private final Supplier<EnginePace> pace;
    private final SequencedSet<Prompt> pending = new LinkedHashSet<>();
    private Cancellable timer = () -> {};
    private long headSinceNanos;
    private PromptWork pendingWork = PromptWork.NONE;
    private double steps;

    /** The next sample: the work that has ended, from when, and when the last of it showed. */
    private PromptWork ended = PromptWork.NONE;

    private long fromNanos;
    private @Nullable Long shownNanos;
    private boolean spoilt;

    PromptLane(Loop loop, Supplier<EnginePace> pace) {
        this.loop = loop;
        this.pace = pace;
    }

    /** @param shows whether the engine will send something as soon as it has been computed */
    Prompt add(PromptWork work, int totalTokens, boolean shows, Listener listener) {
        var prompt = new Prompt(work, totalTokens, shows, listener);
        if (pending.isEmpty()) {
            fromNanos = loop.nanoTime();
            onNewHead();
        } else {
            pending.getLast().followed = true;
        }
        pending.add(prompt);
        pendingWork = pendingWork.plus(work);
        pace.get().onSent(work);
        if (prompt.first) {
            schedule();
        }
        return prompt;
    }

    int size() {
        return pending.size();
    }

    /** If nothing were cached after all. */
    PromptWork wholeWork() {
        return pending.stream()
                .map(prompt -> PromptWork.of(0, prompt.totalTokens, 1))
                .reduce(PromptWork.NONE, PromptWork::plus);
    }

    double pendingSeconds() {
        return pending.isEmpty()
                ? 0
                : pace.get().seconds(pendingWork) - Math.min(headSeconds(), seconds(pending.getFirst()));
    }

    /** The engine is busy with something else too, so the time until the next first token teaches nothing. */
    void spoil() {
        spoilt = true;
    }

    /** The engine's streams have come so much further. */
    void onSteps(double more) {
        steps += more;
    }

    /** Whether the streams have gone on for longer than computing the next prompt explains, as when it has no slot. */
    boolean isPassedOver() {
        if (pending.isEmpty() || !pending.getFirst().shows) {
            return false;
        }
        Prompt head = pending.getFirst();
        return steps - head.sentAtSteps > STEPS_OF_GRACE + head.due.prompts() + head.due.tokens() / TOKENS_PER_STEP
                && Seconds.between(head.sentNanos, loop.nanoTime())
                        > 2 * pace.get().secondsAlone(head.due) + Seconds.of(TICK);
    }

    void confirm(Prompt prompt) {
        if (!pending.contains(prompt)) {
            return;
        }
        for (Prompt earlier : List.copyOf(pending)) {
            if (earlier == prompt) {
                break;
            } else if (!earlier.shows) {
                presume(earlier);
            }
        }
        long now = loop.nanoTime();
        if (prompt.first && prompt.shows && !spoilt) {
            pace.get().onLonePrefill(prompt.work, Seconds.between(prompt.sentNanos, now), prompt.followed);
        }
        ended = ended.plus(prompt.work);
        shownNanos = prompt.shows ? (Long) now : shownNanos;
        leave(prompt);
    }

    /** For a prompt that will not be finished. */
    void drop(Prompt prompt) {
        if (!pending.contains(prompt)) {
            return;
        }
        // Were every prompt cut off at its deadline, no other sample would show that the engine is slower than thought.
        if (pending.getFirst() == prompt && !spoilt && headSeconds() > seconds(prompt)) {
            pace.get().onPrefill(prompt.work, headSeconds());
        }
        learn();
        spoilt = true;
        leave(prompt);
    }

    private void presume(Prompt prompt) {
        learn();
        ended = ended.plus(prompt.work);
        leave(prompt);
        prompt.listener.onPresumedDone();
    }

    private void leave(Prompt prompt) {
        boolean wasHead = pending.getFirst() == prompt;
        pending.remove(prompt);
        pendingWork = pending.isEmpty() ? PromptWork.NONE : pendingWork.plus(prompt.work.times(-1));
        if (pending.isEmpty()) {
            learn();
            ended = PromptWork.NONE;
            spoilt = false;
            timer.cancel();
        } else if (wasHead) {
            onNewHead();
        }
    }

    private void onNewHead() {
        headSinceNanos = loop.nanoTime();
    }

    /** Not at each first token, since those of one batch come together and share its time. */
    private void learn() {
        if (shownNanos != null) {
            if (!spoilt) {
                pace.get().onPrefill(ended, Seconds.between(fromNanos, shownNanos));
            }
            fromNanos = shownNanos;
            shownNanos = null;
            ended = PromptWork.NONE;
            spoilt = false;
        }
    }

    private void tick() {
        learn();
        while (!pending.isEmpty() && !pending.getFirst().shows && headSeconds() >= seconds(pending.getFirst())) {
            Prompt head = pending.getFirst();
            long due = headSinceNanos + Seconds.toDuration(seconds(head)).toNanos();
            presume(head);
            if (!pending.isEmpty()) {
                headSinceNanos = due + Math.max(0, pending.getFirst().sentNanos - due);
            }
        }
        if (!pending.isEmpty()) {
            schedule();
            Prompt head = pending.getFirst();
            head.listener.onProgress(Math.min(1, headSeconds() / seconds(head)));
        }
    }

    private void schedule() {
        Prompt head = pending.getFirst();
        double due = head.shows ? Double.POSITIVE_INFINITY : seconds(head) - headSeconds();
        timer.cancel();
        timer = loop.schedule(Seconds.toDuration(Math.clamp(due, 1e-3, Seconds.of(TICK))), this::tick);
    }

    private double headSeconds() {
        return Seconds.between(headSinceNanos, loop.nanoTime());
    }

    private double seconds(Prompt prompt) {
        return pace.get().seconds(prompt.work);
    }
}
