package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.Simd.FLOATS;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;

import dev.headgate.runtime.Draw;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.cpu.simd.Simd;
import java.util.Arrays;
import java.util.Objects;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorOperators;

/** One thread's sampler. It finds each cut by bisection, so it never sorts the vocabulary. */
final class Sampler {
    /** Below this, dividing by the temperature could overflow, and the result is greedy anyway. */
    private static final float MIN_TEMPERATURE = 1e-5f;

    private static final float MAX_LOGIT = 1e30f;

    private final int vocabulary;
    private final int padded;
    private final float[] weights;
    private final int[] counts;
    private final float[] lanes = new float[LANES];

    Sampler(int vocabulary) {
        this.vocabulary = vocabulary;
        this.padded = Simd.roundUp(vocabulary, LANES);
        this.weights = new float[padded];
        this.counts = new int[vocabulary];
    }

    /** {@code logits} is padded to whole vectors. The first {@code length} of {@code tokens} are the history. */
    Sample sample(float[] logits, int at, Draw draw, int[] tokens, int length) {
        Arrays.fill(logits, at + vocabulary, at + padded, Float.NEGATIVE_INFINITY);
        System.arraycopy(logits, at, weights, 0, padded);
        float rawPeak = Rows.max(weights, 0, padded);
        if (!Float.isFinite(rawPeak)) {
            return Sample.INVALID;
        }
        float peak = rawPeak;
        if (draw.penalized() || !draw.bias().isEmpty() || draw.allowed() != null) {
            adjust(draw, tokens, length);
            peak = Rows.max(weights, 0, padded);
        }
        int token = draw.forced();
        if (token == Draw.FREE) {
            token = draw.temperature() < MIN_TEMPERATURE ? firstIndexOf(peak) : drawAtRandom(draw, peak);
        }
        return draw.topLogprobs() < 0 ? Sample.of(token) : withLogprobs(token, logits, at, rawPeak, draw.topLogprobs());
    }

    private void adjust(Draw draw, int[] tokens, int length) {
        if (draw.penalized()) {
            penalize(draw, tokens, length);
        }
        draw.bias().forEach((token, bias) -> weights[Objects.checkIndex(token, vocabulary)] += bias);
        int[] allowed = draw.allowed();
        for (int word = 0; allowed != null && word < allowed.length; word++) {
            for (int barred = ~allowed[word]; barred != 0; barred &= barred - 1) {
                int token = word * Integer.SIZE + Integer.numberOfTrailingZeros(barred);
                if (token < vocabulary) {
                    weights[token] = Float.NEGATIVE_INFINITY;
                }
            }
        }
    }

    private void penalize(Draw draw, int[] tokens, int length) {
        // A count is 1 for a token seen at all, plus 1 for each time that it was output.
        for (int i = 0; i < length; i++) {
            counts[tokens[i]] = Math.max(counts[tokens[i]], 1) + (i >= draw.promptTokens() ? 1 : 0);
        }
        for (int i = 0; i < length; i++) {
            int token = tokens[i];
            if (counts[token] > 0) {
                int outputs = counts[token] - 1;
                float logit = weights[token] > 0
                        ? weights[token] / draw.repetitionPenalty()
                        : weights[token] * draw.repetitionPenalty();
                logit -= outputs * draw.frequencyPenalty() + (outputs > 0 ? draw.presencePenalty() : 0);
                weights[token] = Math.clamp(logit, -MAX_LOGIT, MAX_LOGIT);
                counts[token] = 0;
            }
        }
    }

    private int firstIndexOf(float value) {
        int i = 0;
        while (i < padded - LANES
                && !FloatVector.fromArray(FLOATS, weights, i).eq(value).anyTrue()) {
            i += LANES;
        }
        while (weights[i] != value) {
            i++;
        }
        return i;
    }

    private int drawAtRandom(Draw draw, float peak) {
        Rows.exp2(weights, 0, peak, Rows.LOG2_E / draw.temperature(), weights, 0, padded, lanes, 0);
        float cut = Float.MIN_NORMAL;
        if (draw.topK() > 0 && draw.topK() < vocabulary) {
            cut = highestCut(cut, candidate -> countFrom(candidate) >= draw.topK());
        }
        if (draw.topP() < 1) {
            float wanted = draw.topP() * massFrom(cut);
            cut = highestCut(cut, candidate -> massFrom(candidate) >= wanted);
        }
        // The best token weighs exactly 1, so min-p is itself a cut.
        cut = Math.max(cut, draw.minP());
        double remaining = draw.uniform() * massFrom(cut);
        int token = 0;
        for (int i = 0; i < vocabulary && remaining >= 0; i++) {
            if (weights[i] >= cut) {
                token = i;
                remaining -= weights[i];
            }
        }
        return token;
    }

    private interface CutTest {
        boolean keepsEnough(float cut);
    }

    /** Positive floats are ordered as their bits are. */
    private static float highestCut(float lowest, CutTest test) {
        int low = Float.floatToRawIntBits(lowest);
        int high = Float.floatToRawIntBits(1);
        while (low < high) {
            int middle = (low + high + 1) >>> 1;
            if (test.keepsEnough(Float.intBitsToFloat(middle))) {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        return Float.intBitsToFloat(low);
    }

    private int countFrom(float cut) {
        int count = 0;
        for (int i = 0; i < padded; i += LANES) {
            count += FloatVector.fromArray(FLOATS, weights, i)
                    .compare(VectorOperators.GE, cut)
                    .trueCount();
        }
        return count;
    }

    private float massFrom(float cut) {
        FloatVector mass = FloatVector.zero(FLOATS);
        for (int i = 0; i < padded; i += LANES) {
            FloatVector weight = FloatVector.fromArray(FLOATS, weights, i);
            mass = mass.add(weight.blend(0f, weight.lt(cut)));
        }
        mass.intoArray(lanes, 0);
        return Rows.sumLanes(lanes, 0);
    }

    private Sample withLogprobs(int token, float[] logits, int at, float peak, int alternatives) {
        Arrays.fill(lanes, 0);
        Rows.exp2(logits, at, peak, Rows.LOG2_E, weights, 0, padded, lanes, 0);
        float logTotal = (float) StrictMath.log(Rows.sumLanes(lanes, 0));
        int[] ids = bestIds(logits, at, Math.min(alternatives, vocabulary));
        float[] logprobs = new float[ids.length];
        for (int i = 0; i < ids.length; i++) {
            logprobs[i] = logits[at + ids[i]] - peak - logTotal;
        }
        return new Sample(token, logits[at + token] - peak - logTotal, ids, logprobs);
    }

    private int[] bestIds(float[] logits, int at, int count) {
        int[] ids = new int[count];
        for (int id = 0; count > 0 && id < vocabulary; id++) {
            if (id < count || logits[at + id] > logits[at + ids[count - 1]]) {
                int place = Math.min(id, count - 1);
                for (; place > 0 && logits[at + id] > logits[at + ids[place - 1]]; place--) {
                    ids[place] = ids[place - 1];
                }
                ids[place] = id;
            }
        }
        return ids;
    }
}
