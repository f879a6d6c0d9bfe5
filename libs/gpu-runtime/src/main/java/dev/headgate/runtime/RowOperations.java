package dev.headgate.runtime;

import dev.headgate.runtime.Device.Activations;

/** Element-wise work. */
public interface RowOperations {
    /** {@code values *= factor}. A factor of zero clears them, whatever they were. */
    void scale(Activations values, float factor);

    /** {@code to += from * factor}. */
    void add(Activations from, float factor, Activations to);

    void copy(Activations from, int fromColumn, Activations to, int toColumn, int columns);

    /** For rows laid out as {@code [gate, up]}, which it may change. */
    void gate(Activations gateAndUp, Gating gating, Activations out);

    /** {@code values *= sigmoid(gates)}, with a gate for each value or one for the row. */
    void weighBySigmoid(Activations gates, Activations values);
}
