package dev.headgate.runtime;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A mixture of experts. A row of routes is precise, and holds the numbers of a token's experts, then their weights. */
public interface ExpertOperations {
    sealed interface Routing {
        /** The experts with the highest score plus bias, the lower number of equals. */
        record Learned(Constants bias) implements Routing {}

        /** The experts that {@code table} lists for the token's id. Whoever made it has checked that they exist. */
        record ByToken(Constants table) implements Routing {}
    }

    /**
     * Gated MLPs, each list from one call of {@link Device#matrices}.
     *
     * @param first the number of the first of them; the others are on other ranks
     */
    record Experts(
            int first,
            List<Matrix> gateAndUp,
            List<Matrix> down,
            Gating gating,
            @Nullable Biases biases) {
        public Experts(int first, List<Matrix> gateAndUp, List<Matrix> down, float limit) {
            this(first, gateAndUp, down, Gating.silu(limit), null);
        }

        public float limit() {
            return gating.limit();
        }
    }

    /** Each has a row for every expert that is here. */
    record Biases(Constants gateAndUp, Constants down) {}

    /**
     * @param bias added to each expert's logit
     * @param factors on each expert's weight
     * @param overChosen whether the softmax covers only the chosen experts, so that their weights sum to one
     */
    record Softmax(Constants bias, Constants factors, boolean overChosen) {}

    /** From {@link Device#routedActivations}. */
    record Scratch(Activations gateAndUp, Activations gated, Activations outputs) {}

    /** Scores are {@code sqrt(softplus(logits))}. A token's weights are its experts' scores, scaled to sum to {@code total}. */
    void route(Activations logits, Routing routing, float total, Activations routes);

    /** Chooses the experts with the highest logits, the lower number of equals. */
    default void route(Activations logits, Softmax softmax, Activations routes) {
        throw new UnsupportedOperationException("this device cannot route by a softmax");
    }

    /** Adds the outputs of those of each token's experts that are here, times their weights, to {@code out}. */
    void add(Activations in, Activations routes, Experts experts, Scratch scratch, Activations out);
}
