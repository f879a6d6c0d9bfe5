package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;

import dev.headgate.runtime.Gating;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorOperators;

/** Element-wise kernels and fixed-order reductions on runs of floats. */
final class Rows {
    static final float LOG2_E = (float) (1 / StrictMath.log(2));

    /** Lower powers of two count as zero, which also keeps later products clear of slow subnormals. */
    static final float MIN_EXPONENT = -100;

    /** Adding this leaves the nearest integer in a float's low bits. */
    private static final float ROUNDER = 0x1.8p23f;

    private Rows() {}

    /** {@code to += from}. */
    static void add(float[] from, int fromAt, float[] to, int toAt, int count) {
        int i = 0;
        for (; i < FLOATS.loopBound(count); i += LANES) {
            FloatVector.fromArray(FLOATS, to, toAt + i)
                    .add(FloatVector.fromArray(FLOATS, from, fromAt + i))
                    .intoArray(to, toAt + i);
        }
        for (; i < count; i++) {
            to[toAt + i] += from[fromAt + i];
        }
    }

    /** {@code to += from * factor}. */
    static void addScaled(float[] from, int fromAt, float factor, float[] to, int toAt, int count) {
        int i = 0;
        for (; i < FLOATS.loopBound(count); i += LANES) {
            FloatVector.fromArray(FLOATS, from, fromAt + i)
                    .fma(FloatVector.broadcast(FLOATS, factor), FloatVector.fromArray(FLOATS, to, toAt + i))
                    .intoArray(to, toAt + i);
        }
        for (; i < count; i++) {
            to[toAt + i] = Math.fma(from[fromAt + i], factor, to[toAt + i]);
        }
    }

    /** {@code to += one * other}, from the start of {@code to}. */
    static void addProducts(float[] one, int oneAt, float[] other, int otherAt, float[] to, int count) {
        int i = 0;
        for (; i < FLOATS.loopBound(count); i += LANES) {
            FloatVector.fromArray(FLOATS, one, oneAt + i)
                    .fma(FloatVector.fromArray(FLOATS, other, otherAt + i), FloatVector.fromArray(FLOATS, to, i))
                    .intoArray(to, i);
        }
        for (; i < count; i++) {
            to[i] = Math.fma(one[oneAt + i], other[otherAt + i], to[i]);
        }
    }

    /** {@code to *= factors}, up to the next whole vector. */
    static void multiply(float[] factors, float[] to, int toAt, int count) {
        for (int i = 0; i < count; i += LANES) {
            FloatVector.fromArray(FLOATS, to, toAt + i)
                    .mul(FloatVector.fromArray(FLOATS, factors, i))
                    .intoArray(to, toAt + i);
        }
    }

    /** {@code to = from * factor}. */
    static void scale(float[] from, int fromAt, float factor, float[] to, int toAt, int count) {
        int i = 0;
        for (; i < FLOATS.loopBound(count); i += LANES) {
            FloatVector.fromArray(FLOATS, from, fromAt + i).mul(factor).intoArray(to, toAt + i);
        }
        for (; i < count; i++) {
            to[toAt + i] = from[fromAt + i] * factor;
        }
    }

    /** {@code to = weights ⊙ rms(from)}. {@code lanes} is scratch. */
    static void normalize(
            float[] from, int fromAt, float[] weights, float epsilon, float[] to, int toAt, float[] lanes) {
        int count = weights.length;
        float factor = inverseRms(from, fromAt, count, epsilon, lanes);
        int i = 0;
        for (; i < FLOATS.loopBound(count); i += LANES) {
            FloatVector.fromArray(FLOATS, from, fromAt + i)
                    .mul(factor)
                    .mul(FloatVector.fromArray(FLOATS, weights, i))
                    .intoArray(to, toAt + i);
        }
        for (; i < count; i++) {
            to[toAt + i] = from[fromAt + i] * factor * weights[i];
        }
    }

    static float inverseRms(float[] values, int at, int count, float epsilon, float[] lanes) {
        return (float) (1 / Math.sqrt(sumOfSquares(values, at, count, lanes) / count + epsilon));
    }

    private static float sumOfSquares(float[] values, int at, int count, float[] lanes) {
        FloatVector sums = FloatVector.zero(FLOATS);
        int i = 0;
        for (; i < FLOATS.loopBound(count); i += LANES) {
            FloatVector x = FloatVector.fromArray(FLOATS, values, at + i);
            sums = x.fma(x, sums);
        }
        sums.intoArray(lanes, 0);
        float sum = sumLanes(lanes, 0);
        for (; i < count; i++) {
            sum = Math.fma(values[at + i], values[at + i], sum);
        }
        return sum;
    }

    static float sumLanes(float[] lanes, int at) {
        float sum = 0;
        for (int lane = 0; lane < LANES; lane++) {
            sum += lanes[at + lane];
        }
        return sum;
    }

    /** Turns each pair {@code (x[i], x[i + half])} by the angle whose cosine and sine lie {@code half} apart. */
    static void rotate(float[] x, int at, int half, float[] angles, int anglesAt) {
        int i = 0;
        for (; i < FLOATS.loopBound(half); i += LANES) {
            FloatVector a = FloatVector.fromArray(FLOATS, x, at + i);
            FloatVector b = FloatVector.fromArray(FLOATS, x, at + half + i);
            FloatVector cos = FloatVector.fromArray(FLOATS, angles, anglesAt + i);
            FloatVector sin = FloatVector.fromArray(FLOATS, angles, anglesAt + half + i);
            a.mul(cos).sub(b.mul(sin)).intoArray(x, at + i);
            b.mul(cos).add(a.mul(sin)).intoArray(x, at + half + i);
        }
        for (; i < half; i++) {
            float a = x[at + i];
            float b = x[at + half + i];
            x[at + i] = a * angles[anglesAt + i] - b * angles[anglesAt + half + i];
            x[at + half + i] = b * angles[anglesAt + i] + a * angles[anglesAt + half + i];
        }
    }

    /** The largest of whole vectors of values, passing over NaN. */
    static float max(float[] values, int at, int count) {
        FloatVector best = FloatVector.broadcast(FLOATS, Float.NEGATIVE_INFINITY);
        for (int i = 0; i < count; i += LANES) {
            FloatVector x = FloatVector.fromArray(FLOATS, values, at + i);
            best = best.blend(x, x.compare(VectorOperators.GT, best));
        }
        return best.reduceLanes(VectorOperators.MAX);
    }

    /**
     * {@code to = 2^((from - peak) * factor)} on whole vectors of values no greater than {@code peak}, to a relative
     * error of 3e-7. Adds the results, lane by lane, to {@code sums}.
     */
    static void exp2(
            float[] from,
            int fromAt,
            float peak,
            float factor,
            float[] to,
            int toAt,
            int count,
            float[] sums,
            int sumsAt) {
        FloatVector total = FloatVector.fromArray(FLOATS, sums, sumsAt);
        for (int i = 0; i < count; i += LANES) {
            FloatVector x =
                    FloatVector.fromArray(FLOATS, from, fromAt + i).sub(peak).mul(factor);
            FloatVector rounded = x.add(ROUNDER);
            FloatVector f = x.sub(rounded.sub(ROUNDER));
            FloatVector power = f.fma(
                            FloatVector.broadcast(FLOATS, 0.0013264727f), FloatVector.broadcast(FLOATS, 0.009671513f))
                    .fma(f, FloatVector.broadcast(FLOATS, 0.055507336f))
                    .fma(f, FloatVector.broadcast(FLOATS, 0.24022242f))
                    .fma(f, FloatVector.broadcast(FLOATS, 0.693147f))
                    .fma(f, FloatVector.broadcast(FLOATS, 1f));
            FloatVector result = power.reinterpretAsInts()
                    .add(rounded.reinterpretAsInts().lanewise(VectorOperators.LSHL, 23))
                    .reinterpretAsFloats()
                    .blend(0f, x.compare(VectorOperators.LT, MIN_EXPONENT));
            result.intoArray(to, toAt + i);
            total = total.add(result);
        }
        total.intoArray(sums, sumsAt);
    }

    /**
     * Joins {@code [gate, up]}, which are clamped in place first. Reads and writes up to the next
     * whole vector. {@code lanes} is scratch.
     */
    static void gate(float[] in, int gateAt, Gating gating, float[] out, int outAt, int count, float[] lanes) {
        float limit = gating.limit();
        int upAt = gateAt + count;
        if (limit < Float.POSITIVE_INFINITY) {
            clamp(in, gateAt, count, Float.NEGATIVE_INFINITY, limit);
            clamp(in, upAt, count, -limit, limit);
        }
        // Works from e^-|gate|, which cannot overflow.
        negateMagnitudes(in, gateAt, gating.linear(), gating.cubic(), out, outAt, count);
        exp2(out, outAt, 0, LOG2_E, out, outAt, count, lanes, 0);
        gate(in, gateAt, upAt, gating.upOffset(), out, outAt, count);
    }

    /** Reads and writes up to the next whole vector. {@code lanes} is scratch. */
    static void sigmoid(float[] in, int at, float[] out, int count, float[] lanes) {
        negateMagnitudes(in, at, 1, 0, out, 0, count);
        exp2(out, 0, 0, LOG2_E, out, 0, count, lanes, 0);
        for (int i = 0; i < count; i += LANES) {
            FloatVector decay = FloatVector.fromArray(FLOATS, out, i);
            decay.blend(1f, FloatVector.fromArray(FLOATS, in, at + i).compare(VectorOperators.GE, 0f))
                    .div(decay.add(1f))
                    .intoArray(out, i);
        }
    }

    /** {@code values = cap * tanh(values / cap)}, up to the next whole vector. {@code scratch} holds whole vectors. */
    static void softCap(float[] values, int at, int count, float cap, float[] scratch, float[] lanes) {
        for (int first = at; first < at + count; first += scratch.length) {
            int run = Math.min(scratch.length, at + count - first);
            negateMagnitudes(values, first, 2 / cap, 0, scratch, 0, run);
            exp2(scratch, 0, 0, LOG2_E, scratch, 0, run, lanes, 0);
            tanh(scratch, cap, values, first, run);
        }
    }

    private static void tanh(float[] decays, float cap, float[] values, int at, int count) {
        for (int i = 0; i < count; i += LANES) {
            FloatVector decay = FloatVector.fromArray(FLOATS, decays, i);
            FloatVector negative = decay.sub(1f).div(decay.add(1f)).mul(cap);
            negative.blend(
                            negative.neg(),
                            FloatVector.fromArray(FLOATS, values, at + i).compare(VectorOperators.GE, 0f))
                    .intoArray(values, at + i);
        }
    }

    private static void clamp(float[] values, int at, int count, float least, float most) {
        int i = 0;
        for (; i < FLOATS.loopBound(count); i += LANES) {
            FloatVector.fromArray(FLOATS, values, at + i).max(least).min(most).intoArray(values, at + i);
        }
        for (; i < count; i++) {
            values[at + i] = Math.clamp(values[at + i], least, most);
        }
    }

    private static void negateMagnitudes(
            float[] from, int fromAt, float linear, float cubic, float[] to, int toAt, int count) {
        for (int i = 0; i < count; i += LANES) {
            FloatVector x = FloatVector.fromArray(FLOATS, from, fromAt + i);
            x.mul(cubic)
                    .fma(x, FloatVector.broadcast(FLOATS, linear))
                    .mul(x)
                    .abs()
                    .neg()
                    .intoArray(to, toAt + i);
        }
    }

    private static void gate(float[] in, int gateAt, int upAt, float upOffset, float[] out, int outAt, int count) {
        for (int i = 0; i < count; i += LANES) {
            FloatVector gate = FloatVector.fromArray(FLOATS, in, gateAt + i);
            FloatVector decay = FloatVector.fromArray(FLOATS, out, outAt + i);
            FloatVector sigmoid =
                    decay.blend(1f, gate.compare(VectorOperators.GE, 0f)).div(decay.add(1f));
            gate.mul(sigmoid)
                    .mul(FloatVector.fromArray(FLOATS, in, upAt + i).add(upOffset))
                    .intoArray(out, outAt + i);
        }
    }
}
