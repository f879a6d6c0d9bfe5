package dev.headgate.engine.model.layer;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.Operations;
import java.util.List;

/** How a model's blocks are joined to its residual stream. */
public interface Wiring {
    interface Loaded {
        void record(Operations operations, Activations embedded, Matrix head);
    }

    Loaded load(Assembly assembly, List<DecoderLayer> blocks);
}
