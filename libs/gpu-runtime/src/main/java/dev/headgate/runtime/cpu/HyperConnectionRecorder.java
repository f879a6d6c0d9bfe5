package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.StreamOperations;
import java.util.Arrays;
import java.util.List;

/** Hyper-connections on the CPU. */
record HyperConnectionRecorder(ProgramBuilder builder) implements StreamOperations {
    @Override
    public void spread(Activations in, Activations streams) {
        int count = StreamOperations.count(streams, in);
        int width = in.width();
        CpuActivations from = builder.own(in, width);
        CpuActivations to = builder.own(streams, count * width);
        builder.eachRow((_, row, _) -> {
            for (int stream = 0; stream < count; stream++) {
                System.arraycopy(from.values, row * from.stride, to.values, row * to.stride + stream * width, width);
            }
        });
    }

    @Override
    public void collect(Activations streams, Activations mix, Mixer mixer, Activations out) {
        int count = StreamOperations.count(streams, out);
        int width = out.width();
        boolean last = mix.width() == count;
        CpuActivations from = builder.own(streams, count * width);
        CpuActivations mixes = builder.own(mix, last ? count : StreamOperations.coefficients(count));
        CpuActivations to = builder.own(out, width);
        float[] base = ProgramBuilder.own(mixer.base(), mix.width());
        float[] scale = ProgramBuilder.own(mixer.scale(), last ? 1 : 3);
        builder.eachRow((_, row, thread) -> {
            float[] m = mixes.values;
            int at = row * mixes.stride;
            float factor = Rows.inverseRms(
                    from.values, row * from.stride, count * width, mixer.normEpsilon(), builder.lanes(thread));
            for (int i = 0; i < base.length; i++) {
                float logit = m[at + i] * factor * scale[Math.min(i / count, 2)] + base[i];
                m[at + i] = i < count ? sigmoid(logit) + mixer.epsilon() : i < 2 * count ? 2 * sigmoid(logit) : logit;
            }
            if (!last) {
                balance(m, at + 2 * count, count, mixer);
            }
            Arrays.fill(to.values, row * to.stride, row * to.stride + width, 0);
            for (int i = 0; i < count; i++) {
                Rows.addScaled(
                        from.values, row * from.stride + i * width, m[at + i], to.values, row * to.stride, width);
            }
        });
    }

    @Override
    public void distribute(Activations update, Activations mix, Activations streams) {
        int count = StreamOperations.count(streams, update);
        int width = update.width();
        CpuActivations from = builder.own(update, width);
        CpuActivations mixes = builder.own(mix, StreamOperations.coefficients(count));
        CpuActivations to = builder.own(streams, count * width);
        List<float[]> copies =
                builder.shared(List.of("streams", to.width()), () -> builder.perThread(() -> new float[to.width()]));
        builder.eachRow((_, row, thread) -> {
            float[] before = copies.get(thread);
            System.arraycopy(to.values, row * to.stride, before, 0, before.length);
            for (int j = 0; j < count; j++) {
                int at = row * to.stride + j * width;
                int write = row * mixes.stride + count + j;
                Rows.scale(from.values, row * from.stride, mixes.values[write], to.values, at, width);
                for (int i = 0; i < count; i++) {
                    Rows.addScaled(before, i * width, mixes.values[write + (i + 1) * count], to.values, at, width);
                }
            }
        });
    }

    private static float sigmoid(float x) {
        return (float) (1 / (1 + StrictMath.exp(-x)));
    }

    /** A softmax of each row of a square, then Sinkhorn's steps towards rows and columns that sum to one. */
    private static void balance(float[] m, int square, int count, Mixer mixer) {
        for (int row = square; row < square + count * count; row += count) {
            float peak = m[row];
            for (int i = row; i < row + count; i++) {
                peak = Math.max(peak, m[i]);
            }
            for (int i = row; i < row + count; i++) {
                m[i] = (float) StrictMath.exp(m[i] - peak);
            }
            divideBySum(m, row, 1, count, 0);
            for (int i = row; i < row + count; i++) {
                m[i] += mixer.epsilon();
            }
        }
        for (int iteration = 0; iteration < mixer.iterations(); iteration++) {
            for (int row = 0; iteration > 0 && row < count; row++) {
                divideBySum(m, square + row * count, 1, count, mixer.epsilon());
            }
            for (int column = 0; column < count; column++) {
                divideBySum(m, square + column, count, count, mixer.epsilon());
            }
        }
    }

    private static void divideBySum(float[] m, int first, int stride, int count, float epsilon) {
        float sum = 0;
        for (int i = 0; i < count; i++) {
            sum += m[first + i * stride];
        }
        float factor = 1 / (sum + epsilon);
        for (int i = 0; i < count; i++) {
            m[first + i * stride] *= factor;
        }
    }
}
