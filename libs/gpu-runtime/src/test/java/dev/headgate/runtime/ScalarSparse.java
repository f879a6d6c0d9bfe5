package dev.headgate.runtime;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.ScalarDevice.Row;
import dev.headgate.runtime.SparseShape.Track;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Sparse attention as its definition. It uses no page and no window state: it remembers every token, under its window
 * state's slot.
 */
record ScalarSparse(List<Row> rows, SparseShape shape, Map<List<?>, double[]> history, boolean narrow)
        implements SparseOperations {
    @Override
    public void rotate(Activations heads, int headSize, Constants frequencies, boolean backwards) {
        for (Row row : rows) {
            for (int end = headSize; end <= heads.width(); end += headSize) {
                turn(row.of(heads), end, frequencies, backwards ? -row.position() : row.position());
            }
        }
    }

    private void turn(double[] values, int end, Constants frequencies, int position) {
        for (int pair = 0; pair < frequencies.length(); pair++) {
            float angle = position * ScalarDevice.floats(frequencies)[pair];
            int i = end - shape.ropeSize() + 2 * pair;
            double first = values[i];
            values[i] = first * Math.cos(angle) - values[i + 1] * Math.sin(angle);
            values[i + 1] = first * Math.sin(angle) + values[i + 1] * Math.cos(angle);
        }
    }

    @Override
    public void compress(Activations valuesAndGates, Compressor compressor, Track track) {
        int ratio = track.ratio();
        for (Row row : rows) {
            history.put(
                    key(row, List.of("input", track), row.position()),
                    row.of(valuesAndGates).clone());
            if ((row.position() + 1) % ratio == 0) {
                int start = row.position() + 1 - ratio;
                double[] pooled = IntStream.range(0, track.width())
                        .mapToDouble(channel -> pool(row, track, compressor, start, channel))
                        .toArray();
                double rms = Math.sqrt(
                        ScalarDevice.dot(pooled, 0, pooled, 0, pooled.length) / pooled.length + compressor.epsilon());
                Arrays.setAll(pooled, i -> pooled[i] / rms * ScalarDevice.floats(compressor.norm())[i]);
                turn(pooled, pooled.length, compressor.frequencies(), start);
                history.put(key(row, track, start / ratio), track.keys() ? roundKey(pooled) : roundEntry(pooled));
            }
        }
    }

    private double pool(Row row, Track track, Compressor compressor, int start, int channel) {
        int first = track.overlapping() ? Math.max(0, start - track.ratio()) : start;
        double[] values = new double[row.position() + 1 - first];
        double[] gates = new double[values.length];
        for (int position = first; position <= row.position(); position++) {
            double[] input = history.get(key(row, List.of("input", track), position));
            int column = channel + (track.overlapping() && position >= start ? track.width() : 0);
            values[position - first] = input[column];
            gates[position - first] = input[input.length / 2 + column]
                    + ScalarDevice.floats(compressor.positionBias())[
                            position % track.ratio() * input.length / 2 + column];
        }
        return ScalarDevice.dot(ScalarDevice.softmax(gates), 0, values, 0, values.length);
    }

    @Override
    public void select(Activations queries, Activations headWeights, int layer, Activations chosen) {
        Track track = shape.keys(layer);
        for (Row row : rows) {
            double[] scores = new double[(row.position() + 1) / track.ratio()];
            for (int block = 0; block < scores.length; block++) {
                double[] key = history.get(key(row, track, block));
                for (int head = 0; head < headWeights.width(); head++) {
                    scores[block] += row.of(headWeights)[head]
                            * Math.max(0, ScalarDevice.dot(row.of(queries), head * key.length, key, 0, key.length));
                }
            }
            int[] best = ScalarDevice.best(scores, chosen.width());
            Arrays.setAll(row.of(chosen), i -> i < best.length ? best[i] : -1);
        }
    }

    @Override
    public void attend(
            Activations queries, Activations entries, Constants sinks, int layer, Activations chosen, Activations out) {
        int size = shape.headSize();
        for (Row row : rows) {
            history.put(key(row, layer, row.position()), roundEntry(row.of(entries)));
            List<double[]> seen = new ArrayList<>();
            IntStream.rangeClosed(Math.max(0, row.position() + 1 - shape.window()), row.position())
                    .forEach(position -> seen.add(history.get(key(row, layer, position))));
            if (shape.layers().get(layer) != SparseShape.Reach.WINDOW) {
                Track track = shape.entries(layer);
                IntStream blocks = chosen == null
                        ? IntStream.range(0, (row.position() + 1) / track.ratio())
                        : Arrays.stream(row.of(chosen))
                                .filter(block -> block >= 0)
                                .mapToInt(block -> (int) block);
                blocks.forEach(block -> seen.add(history.get(key(row, track, block))));
            }
            Arrays.fill(row.of(out), 0);
            for (int head = 0; head < sinks.length(); head++) {
                int at = head * size;
                double[] weights = ScalarDevice.softmax(DoubleStream.concat(
                                seen.stream()
                                        .mapToDouble(entry -> ScalarDevice.dot(row.of(queries), at, entry, 0, size)
                                                / Math.sqrt(size)),
                                DoubleStream.of(ScalarDevice.floats(sinks)[head]))
                        .toArray());
                if (narrow) {
                    // Tensor cores take each weight, as a share of the largest, in bfloat16.
                    double largest = peak(weights, 0, weights.length);
                    Arrays.setAll(weights, i -> round(weights[i] / largest, ElementType.BFLOAT16) * largest);
                }
                for (int i = 0; i < seen.size() * size; i++) {
                    row.of(out)[at + i % size] += weights[i / size] * seen.get(i / size)[i % size];
                }
            }
        }
    }

    private static List<?> key(Row row, Object kind, int index) {
        return List.of(row.span().tail(), kind, index);
    }

    private double[] roundKey(double[] key) {
        double scale = shape.keyType() == ElementType.FLOAT8_E4M3 ? peak(key, 0, key.length) / 448 : 1;
        return Arrays.stream(key)
                .map(value -> round(value / scale, shape.keyType()) * scale)
                .toArray();
    }

    private double[] roundEntry(double[] entry) {
        int unrotated = entry.length - shape.ropeSize();
        return IntStream.range(0, entry.length)
                .mapToDouble(i -> {
                    if (shape.entryType() != ElementType.FLOAT8_E4M3) {
                        return round(entry[i], shape.entryType());
                    }
                    if (i >= unrotated) {
                        return round(entry[i], ElementType.BFLOAT16);
                    }
                    double least = peak(entry, i / 64 * 64, Math.min(unrotated, i / 64 * 64 + 64)) / 448;
                    double scale = Math.scalb(1.0, Math.getExponent(Math.nextDown(least)) + 1);
                    return round(entry[i] / scale, ElementType.FLOAT8_E4M3) * scale;
                })
                .toArray();
    }

    private static double peak(double[] values, int from, int to) {
        return Arrays.stream(values, from, to).map(Math::abs).max().orElseThrow();
    }

    private static double round(double value, ElementType type) {
        MemorySegment stored = MemorySegment.ofArray(new byte[Float.BYTES]);
        type.set(stored, 0, (float) value);
        return type.get(stored, 0);
    }
}
