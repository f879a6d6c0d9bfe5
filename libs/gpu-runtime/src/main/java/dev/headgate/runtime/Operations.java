package dev.headgate.runtime;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a model can do in a step. A call records work and checks shapes; it computes nothing. The rows of every
 * {@link Activations} are the step's tokens, span after span.
 */
public interface Operations {

    /** {@code out = table[token]}, on every rank. Each holds its shard of the table's rows. */
    void embed(Matrix table, Activations out);

    /** {@code out = weights · in + bias}. Without a bias, {@code out} may be precise. */
    void project(Activations in, Matrix weights, @Nullable Constants bias, Activations out);

    /** Cuts the columns of {@code in} and {@code out} into equal runs, and projects each with a matrix of its own. */
    void projectGroups(Activations in, List<Matrix> weights, Activations out);

    /** Adds {@code update}, if any, to {@code residual} in place; then {@code out = scale ⊙ rms(residual)}. */
    void addAndNormalize(
            Activations residual, @Nullable Activations update, Constants scale, float epsilon, Activations out);

    /** RMS-normalises, in place, {@code heads} runs of {@code scale}'s length that start at {@code firstColumn}. */
    void normalizeHeads(Activations values, int firstColumn, int heads, Constants scale, float epsilon);

    /** Each row gets the cosines, then the sines, of its position times each frequency, times {@code amplitude}. */
    void rotaryAngles(Constants frequencies, float amplitude, Activations out);

    /**
     * Rotates the queries and keys of rows laid out as {@code [queries, keys, values]}, pairing each head's two halves,
     * and writes the keys and values into each token's page.
     */
    void rotateAndCache(Activations qkv, Activations angles, PagedKv cache, int layer);

    /** Says that what follows serves only {@link #sample}, so a step with no picks may end here. */
    default void cacheIsComplete() {}

    /** Causal attention of the queries in {@code qkv} over the cache, scaled by the root of the head size. */
    void attend(Activations qkv, PagedKv cache, int layer, Activations out);

    /** {@code out = silu(gate) ⊙ up}, for rows laid out as {@code [gate, up]}. */
    default void gatedSilu(Activations gateAndUp, Activations out) {
        gatedSilu(gateAndUp, Float.POSITIVE_INFINITY, out);
    }

    /** The same, with {@code gate} at most {@code limit} and {@code up} within it. It may change {@code gateAndUp}. */
    void gatedSilu(Activations gateAndUp, float limit, Activations out);

    /** Turns each rank's partial result into the sum over all ranks. */
    void sumAcrossRanks(Activations partial);

    default RowOperations rows() {
        throw new UnsupportedOperationException("this device has no element-wise operations");
    }

    default MixerOperations mixers() {
        throw new UnsupportedOperationException("this device has only plain attention");
    }

    StreamOperations streams();

    ExpertOperations experts();

    SparseOperations sparse(SparseKv cache);

    /**
     * Draws a token from {@code head · hidden} at each of the spans' picks. Each rank holds its shard
     * of the head's rows, and only the first need report the tokens.
     */
    void sample(Activations hidden, Matrix head);

    /** The same, from logits that have become {@code cap * tanh(logit / cap)}. */
    default void sample(Activations hidden, Matrix head, float cap) {
        throw new UnsupportedOperationException("this device cannot cap logits");
    }
}
