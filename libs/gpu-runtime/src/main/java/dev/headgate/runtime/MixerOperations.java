package dev.headgate.runtime;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The ways in which a token draws on those before it. */
public interface MixerOperations {
    /**
     * One layer's attention, on rows laid out as {@code [queries, keys, values]}.
     *
     * @param window a query sees itself and the {@code window - 1} tokens before it; {@link #UNLIMITED} for all
     */
    record Attention(KvCache cache, int layer, int window) {
        public static final int UNLIMITED = Integer.MAX_VALUE;

        public Attention {
            Objects.checkIndex(layer, cache.shape().layers());
            if (window < 1 || (cache instanceof WindowKv ring && window > ring.window())) {
                throw new IllegalArgumentException("the cache cannot serve a window of " + window);
            }
        }
    }

    /**
     * @param convolution the taps of each channel, the last for the newest token
     * @param decayScales for each value head, a negative factor on the softplus
     */
    record DeltaWeights(Constants convolution, Constants decayScales, Constants decayBiases) {}

    /**
     * Rotates as many of each head's first channels as {@code angles} has, pairing their two halves.
     *
     * @param stores whether to write the keys and values into the cache; if not, another layer has, and they are unread
     */
    void rotate(Activations qkv, Activations angles, Attention attention, boolean stores);

    /**
     * Causal attention over the cache, scaled by the root of the head size.
     *
     * @param sinks for each head, a logit without a value
     */
    void attend(Activations qkv, Attention attention, @Nullable Constants sinks, Activations out);

    /**
     * Runs a gated delta net, and advances each sequence's state. It changes its inputs.
     *
     * @param mixed rows of {@code [queries, keys, values, gates]}
     * @param rates for each value head the logit of how much it writes, then for each that of its decay
     * @param out gets {@code [gates, outputs]}
     */
    void deltaRule(
            Activations mixed, Activations rates, DeltaWeights weights, DeltaState state, int layer, Activations out);
}
