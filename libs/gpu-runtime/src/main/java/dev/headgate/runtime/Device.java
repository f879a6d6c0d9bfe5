package dev.headgate.runtime;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;

/**
 * A processor with its memory. Everything is allocated and recorded before the first step, at fixed addresses, so that
 * a backend can capture a step as a graph and replay it. Closing the device frees all that it allocated.
 */
public interface Device extends AutoCloseable {

    /** For logs. */
    String description();

    /** Names the arithmetic and the arrangement of KV bytes. Devices that differ in it cannot share pages. */
    String numerics();

    /** Names the set of product kernels in use, for operators. */
    default String kernels() {
        return "java";
    }

    /** Which of a worker's ranks this is, and so which shard of a model it loads. */
    default Shard rank() {
        return Shard.WHOLE;
    }

    /** Allocates weights of shape {@code [outputs, inputs]}. */
    default Matrix matrix(int outputs, int inputs, WeightFormat format) {
        return matrices(1, outputs, inputs, format).getFirst();
    }

    /** Matrices of one shape, among which a single operation can choose. */
    List<Matrix> matrices(int count, int outputs, int inputs, WeightFormat format);

    /** One matrix whose runs of outputs may differ in format. A write stays within one of them. */
    default Matrix stack(int inputs, List<Band> bands) {
        if (bands.size() > 1) {
            throw new UnsupportedOperationException(description() + " cannot mix formats in a matrix");
        }
        return matrix(bands.getFirst().outputs(), inputs, bands.getFirst().format());
    }

    /** Weights for a product with {@link #preciseActivations}. */
    default Matrix preciseMatrix(int outputs, int inputs, ElementType type) {
        return matrix(outputs, inputs, type);
    }

    Constants constants(float[] values);

    Activations activations(int maxRows, int width);

    /** Float32, whatever the device computes in. */
    default Activations preciseActivations(int maxRows, int width) {
        return activations(maxRows, width);
    }

    /** Scratch for tokens that go to {@code experts} experts each. */
    default Activations routedActivations(int maxRows, int experts, int width) {
        return activations(Math.multiplyExact(maxRows, experts), width);
    }

    Memory allocate(long bytes);

    /** Records a step's operations once, for steps of up to {@code maxRows} tokens. */
    Program compile(int maxRows, Consumer<Operations> step);

    @Override
    void close();

    /** A run of a matrix's outputs. */
    record Band(int outputs, WeightFormat format) {}

    /** Weights, in whatever arrangement the device's kernels want. */
    interface Matrix {
        int outputs();

        int inputs();

        /** Copies in whole row-major rows in the matrix's format, starting at output {@code firstOutput}. */
        void write(int firstOutput, MemorySegment rows);
    }

    /** A float vector that no step changes. */
    interface Constants {
        int length();
    }

    /** One row of values for each token of the step. */
    interface Activations {
        int width();
    }

    /** Untyped bytes, for a cache pool. */
    interface Memory {
        long bytes();
    }
}
