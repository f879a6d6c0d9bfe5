package dev.headgate.engine.model.layer;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.Operations;
import org.jspecify.annotations.Nullable;

public record Linear(Matrix weights, @Nullable Constants bias) {
    public void apply(Operations operations, Activations in, Activations out) {
        operations.project(in, weights, bias, out);
    }
}
