package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.Simd.LANES;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import org.junit.jupiter.api.Test;

class RunningSoftmaxTest {
    @Test
    void aSegmentWithNoKeysChangesNothing() {
        assertThat(joined(segment(0, LANES), segment(0, 0)))
                .isEqualTo(joined(segment(0, LANES)))
                .isPositive();
    }

    @Test
    void aSegmentOfNanIsNotTakenForAnEmptyOne() {
        assertThat(joined(segment(0, LANES), segment(Float.NaN, LANES))).isNaN();
    }

    private static RunningSoftmax segment(float score, int keys) {
        var softmax = new RunningSoftmax(1, LANES);
        float[] scores = new float[LANES];
        Arrays.fill(scores, score);
        softmax.clear(1);
        softmax.weigh(0, scores, 0, keys, LANES);
        softmax.outputs[0] = keys;
        return softmax;
    }

    private static float joined(RunningSoftmax... segments) {
        RunningSoftmax total = segment(0, 0);
        for (RunningSoftmax segment : segments) {
            total.absorb(0, segment);
        }
        float[] result = new float[LANES];
        total.finish(0, result, 0, LANES);
        return result[0];
    }
}
