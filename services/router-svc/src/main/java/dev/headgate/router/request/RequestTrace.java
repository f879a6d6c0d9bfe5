package dev.headgate.router.request;

import static java.util.Objects.requireNonNull;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where a request's time went. It holds no text and no tokens.
 *
 * @param ahead what the forecast saw before it on arrival
 * @param deadlineSeconds in which its first token was due; 0 if it never reached admission
 * @param ownSeconds what its own prefill was predicted to take; 0 in a record of an earlier release
 * @param repeatedTokens how much of its prompt repeats an earlier one, whether or not that was still cached
 */
public record RequestTrace(
        List<Step> steps, Ahead ahead, double deadlineSeconds, double ownSeconds, int repeatedTokens) {
    public static final RequestTrace NONE = new RequestTrace(List.of(), Ahead.NOTHING, 0, 0, 0);

    /**
     * @param attempt counts from 1; 0 before the first
     * @param suggests what its length points to or, with a fault, what the fault does
     * @param obstacle what mostly held it up here, if anything was seen to
     * @param fault why its attempt ended here
     */
    public record Step(
            Phase stage,
            double startSeconds,
            double seconds,
            int attempt,
            @Nullable String worker,
            Diagnosis suggests,
            @Nullable Obstacle obstacle,
            @Nullable String fault) {
        public Step {
            requireNonNull(stage);
            requireNonNull(suggests);
        }
    }

    /**
     * @param bottleneck what most of those seconds were to be spent waiting for
     * @param obstacle the same, more exactly; null in a record of an earlier release
     */
    public record Ahead(
            double seconds,
            int requests,
            Diagnosis bottleneck,
            @Nullable Obstacle obstacle) {
        public static final Ahead NOTHING = of(0, 0, Obstacle.OTHER_PROMPTS);

        public static Ahead of(double seconds, int requests, Obstacle obstacle) {
            return new Ahead(seconds, requests, obstacle.cause, obstacle);
        }

        public Ahead {
            requireNonNull(bottleneck);
        }
    }

    public RequestTrace {
        steps = List.copyOf(steps);
        requireNonNull(ahead);
    }
}
