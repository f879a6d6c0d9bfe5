package dev.headgate.runtime;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import org.jspecify.annotations.Nullable;

/**
 * Attention over a sliding window and compressed entries, in one {@link SparseKv}. An entry is key and value at once, for
 * all heads. A token sees the entry of a block from that block's last token on.
 */
public interface SparseOperations {
    /** An indexer's candidates must fit in shared memory. */
    int MAX_CHOSEN_ON_GPU = 4096;

    /** @param positionBias added to the gates, a row for each place in a block */
    record Compressor(Constants positionBias, Constants norm, float epsilon, Constants frequencies) {}

    /** Turns the last channels of each head, in adjacent pairs, by the row's position or back by it. */
    void rotate(Activations heads, int headSize, Constants frequencies, boolean backwards);

    /**
     * Pools precise rows of {@code [values, gates]} into the track, with a softmax of the gates for each channel. The
     * result is normalised, and rotated by its block's first position. Blocks that are still open go to the window
     * state.
     */
    void compress(Activations valuesAndGates, Compressor compressor, SparseShape.Track track);

    /**
     * Scores each visible key as {@code Σ weight[head] * max(0, query[head] · key)}, and fills the precise row of
     * {@code chosen} with the numbers of the best, ascending. The lower number wins a tie. A row that sees no more keys
     * than it can choose is left as it is.
     */
    void select(Activations queries, Activations headWeights, int layer, Activations chosen);

    /**
     * Adds each row's entry to the window, and attends over that and the layer's compressed entries.
     *
     * @param sinks for each head, a logit without a value
     * @param chosen null for all compressed entries
     */
    void attend(
            Activations queries,
            Activations entries,
            Constants sinks,
            int layer,
            @Nullable Activations chosen,
            Activations out);
}
