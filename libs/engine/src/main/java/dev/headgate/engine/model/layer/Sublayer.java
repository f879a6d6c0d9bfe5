package dev.headgate.engine.model.layer;

import dev.headgate.engine.model.Dimension;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Operations;
import java.util.List;

/** Attention, a delta net or an MLP, as a config describes it. */
public interface Sublayer {
    interface Loaded {
        /** {@code out} becomes this rank's part of the sum. */
        void apply(Operations operations, Activations in, Activations out);
    }

    /** @param layer what the names of its layer's tensors start with */
    Loaded load(Assembly assembly, String layer);

    /** The weights that one token meets, over the model's width. */
    double activeWidth();

    /** The sizes that the number of ranks must divide. */
    List<Dimension> divided(int ranks);
}
