package dev.headgate.runtime;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Device.Matrix;
import dev.headgate.runtime.cpu.CpuMemory;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The oracle for the fast backends: each operation as its definition, in doubles. Its sampling is greedy only. */
public final class ScalarDevice implements Device {

    record Weights(double[][] values, WeightFormat format) implements Matrix {
        @Override
        public int outputs() {
            return values.length;
        }

        @Override
        public int inputs() {
            return values[0].length;
        }

        @Override
        public void write(int firstOutput, MemorySegment rows) {
            long rowBytes = format.rowBytes(inputs());
            for (int row = 0; row < rows.byteSize() / rowBytes; row++) {
                MemorySegment stored = rows.asSlice(row * rowBytes, rowBytes);
                Arrays.setAll(values[firstOutput + row], i -> format.weight(stored, inputs(), i));
            }
        }

        double[] times(double[] in) {
            return Arrays.stream(values)
                    .mapToDouble(row -> dot(row, 0, in, 0, in.length))
                    .toArray();
        }
    }

    record Values(float[] values) implements Constants {
        @Override
        public int length() {
            return values.length;
        }
    }

    private record Table(double[][] rows, int width, boolean narrow) implements Activations {
        void round() {
            for (double[] row : rows) {
                Arrays.setAll(row, i -> Float.intBitsToFloat(ElementType.toBfloat16((float) row[i]) << Short.SIZE));
            }
        }
    }

    record Row(int index, Span span, int position) {
        double[] of(Activations activations) {
            return ((Table) activations).rows()[index];
        }
    }

    private final Map<List<?>, double[]> history = new HashMap<>();
    private final boolean narrow;

    public ScalarDevice() {
        this(ElementType.FLOAT32);
    }

    /** With bfloat16 activations, what an operation leaves in them is rounded, as on a GPU. */
    public ScalarDevice(ElementType activations) {
        narrow = activations == ElementType.BFLOAT16;
    }

    @Override
    public String description() {
        return "scalar";
    }

    @Override
    public String numerics() {
        return "scalar";
    }

    @Override
    public List<Matrix> matrices(int count, int outputs, int inputs, WeightFormat format) {
        return Stream.<Matrix>generate(() -> new Weights(new double[outputs][inputs], format))
                .limit(count)
                .toList();
    }

    @Override
    public Constants constants(float[] values) {
        return new Values(values);
    }

    @Override
    public Activations activations(int maxRows, int width) {
        return new Table(new double[maxRows][width], width, narrow);
    }

    @Override
    public Activations preciseActivations(int maxRows, int width) {
        return new Table(new double[maxRows][width], width, false);
    }

    @Override
    public Memory allocate(long bytes) {
        return new CpuMemory(MemorySegment.ofArray(new byte[Math.toIntExact(bytes)]));
    }

    @Override
    public Program compile(int maxRows, Consumer<Operations> step) {
        return spans -> {
            var run = new Run(spans, history, narrow);
            step.accept(narrow ? (Operations) rounding(Operations.class, run) : run);
            return () -> run.samples;
        };
    }

    /** The same operations, and the groups of them that they return, each followed by a rounding of its operands. */
    private static Object rounding(Class<?> type, Object operations) {
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (_, method, operands) -> {
            Object group = method.invoke(operations, operands);
            if (group != null) {
                return rounding(method.getReturnType(), group);
            }
            for (Object operand : operands) {
                if (operand instanceof Table table && table.narrow()) {
                    table.round();
                }
            }
            return null;
        });
    }

    @Override
    public void close() {}

    static float[] floats(Constants constants) {
        return ((Values) constants).values();
    }

    static double[] softmax(double[] scores) {
        double peak = Arrays.stream(scores).max().orElseThrow();
        double total =
                Arrays.stream(scores).map(score -> Math.exp(score - peak)).sum();
        return Arrays.stream(scores)
                .map(score -> Math.exp(score - peak) / total)
                .toArray();
    }

    /** The numbers of the highest scores, the lower of equals, ascending. */
    public static int[] best(double[] scores, int count) {
        return IntStream.range(0, scores.length)
                .boxed()
                .sorted(Comparator.comparingDouble(i -> 0 - scores[i]))
                .limit(count)
                .mapToInt(i -> i)
                .sorted()
                .toArray();
    }

    static double[] gatedSilu(double[] gateAndUp, float limit) {
        int width = gateAndUp.length / 2;
        return IntStream.range(0, width)
                .mapToDouble(i -> {
                    double gate = Math.min(gateAndUp[i], limit);
                    return gate / (1 + Math.exp(-gate)) * Math.clamp(gateAndUp[width + i], -limit, limit);
                })
                .toArray();
    }

    static double dot(double[] a, int aAt, double[] b, int bAt, int count) {
        double sum = 0;
        for (int i = 0; i < count; i++) {
            sum += a[aAt + i] * b[bAt + i];
        }
        return sum;
    }

    private static final class Run implements Operations {
        private final List<Row> rows = new ArrayList<>();
        private final List<Sample> samples = new ArrayList<>();

        private final Map<List<?>, double[]> history;
        private final boolean narrow;

        Run(List<Span> spans, Map<List<?>, double[]> history, boolean narrow) {
            this.history = history;
            this.narrow = narrow;
            for (Span span : spans) {
                IntStream.range(span.from(), span.end())
                        .forEach(position -> rows.add(new Row(rows.size(), span, position)));
            }
        }

        private static double[] at(Activations activations, Row row) {
            return row.of(activations);
        }

        private static void fill(Activations out, Row row, IntToDoubleFunction value) {
            Arrays.setAll(at(out, row), value);
        }

        private static void normalize(double[] in, int at, Constants scale, float epsilon, double[] out) {
            double factor = 1 / Math.sqrt(dot(in, at, in, at, scale.length()) / scale.length() + epsilon);
            for (int i = 0; i < scale.length(); i++) {
                out[at + i] = in[at + i] * factor * ((Values) scale).values()[i];
            }
        }

        /** Token after token within each page, unlike the CPU backend. */
        private static long element(PagedKv cache, Span span, int position, int layer, int column) {
            KvShape shape = cache.shape();
            long pageStart = span.pages()[position / KvShape.PAGE_TOKENS]
                    * shape.pageBytes()
                    / shape.type().bytes();
            return pageStart
                    + ((long) layer * KvShape.PAGE_TOKENS + position % KvShape.PAGE_TOKENS)
                            * 2
                            * shape.kvHeads()
                            * shape.headSize()
                    + column;
        }

        @Override
        public void sumAcrossRanks(Activations partial) {}

        @Override
        public void embed(Matrix table, Activations out) {
            rows.forEach(row ->
                    fill(out, row, i -> ((Weights) table).values()[row.span().tokens()[row.position()]][i]));
        }

        @Override
        public void project(Activations in, Matrix weights, Constants bias, Activations out) {
            for (Row row : rows) {
                double[] product = ((Weights) weights).times(at(in, row));
                fill(out, row, i -> product[i] + (bias == null ? 0 : ((Values) bias).values()[i]));
            }
        }

        @Override
        public void addAndNormalize(
                Activations residual, Activations update, Constants scale, float epsilon, Activations out) {
            for (Row row : rows) {
                fill(residual, row, i -> at(residual, row)[i] + (update == null ? 0 : at(update, row)[i]));
                normalize(at(residual, row), 0, scale, epsilon, at(out, row));
            }
        }

        @Override
        public void normalizeHeads(Activations values, int firstColumn, int heads, Constants scale, float epsilon) {
            for (Row row : rows) {
                for (int head = 0; head < heads; head++) {
                    normalize(at(values, row), firstColumn + head * scale.length(), scale, epsilon, at(values, row));
                }
            }
        }

        @Override
        public void rotaryAngles(Constants frequencies, float amplitude, Activations out) {
            int half = frequencies.length();
            rows.forEach(row -> fill(out, row, i -> {
                float angle = row.position() * ((Values) frequencies).values()[i % half];
                return amplitude * (i < half ? Math.cos(angle) : Math.sin(angle));
            }));
        }

        @Override
        public void rotateAndCache(Activations qkv, Activations angles, PagedKv cache, int layer) {
            int size = cache.shape().headSize();
            int kvWidth = cache.shape().kvHeads() * size;
            for (Row row : rows) {
                double[] before = at(qkv, row).clone();
                for (int i = 0; i < qkv.width() - kvWidth; i++) {
                    double partner = i % size < size / 2 ? -before[i + size / 2] : before[i - size / 2];
                    int pair = i % (size / 2);
                    at(qkv, row)[i] = before[i] * at(angles, row)[pair] + partner * at(angles, row)[size / 2 + pair];
                }
                for (int i = 0; i < 2 * kvWidth; i++) {
                    float value = (float) at(qkv, row)[qkv.width() - 2 * kvWidth + i];
                    cache.shape()
                            .type()
                            .set(
                                    ((CpuMemory) cache.memory()).hostView(),
                                    element(cache, row.span(), row.position(), layer, i),
                                    value);
                }
            }
        }

        @Override
        public void attend(Activations qkv, PagedKv cache, int layer, Activations out) {
            int size = cache.shape().headSize();
            int kvWidth = cache.shape().kvHeads() * size;
            for (Row row : rows) {
                double[][] cached = new double[row.position() + 1][2 * kvWidth];
                for (int position = 0; position < cached.length; position++) {
                    long first = element(cache, row.span(), position, layer, 0);
                    Arrays.setAll(
                            cached[position],
                            i -> cache.shape().type().get(((CpuMemory) cache.memory()).hostView(), first + i));
                }
                for (int head = 0; head < out.width() / size; head++) {
                    int queryAt = head * size;
                    int keyAt = head / (out.width() / kvWidth) * size;
                    double[] weights = softmax(Arrays.stream(cached)
                            .mapToDouble(kv -> dot(at(qkv, row), queryAt, kv, keyAt, size) / Math.sqrt(size))
                            .toArray());
                    for (int i = 0; i < size; i++) {
                        int column = kvWidth + keyAt + i;
                        at(out, row)[queryAt + i] = IntStream.range(0, cached.length)
                                .mapToDouble(key -> weights[key] * cached[key][column])
                                .sum();
                    }
                }
            }
        }

        @Override
        public void gatedSilu(Activations gateAndUp, float limit, Activations out) {
            for (Row row : rows) {
                double[] gated = ScalarDevice.gatedSilu(at(gateAndUp, row), limit);
                fill(out, row, i -> gated[i]);
            }
        }

        @Override
        public void projectGroups(Activations in, List<Matrix> weights, Activations out) {
            int inputs = weights.getFirst().inputs();
            int outputs = weights.getFirst().outputs();
            rows.forEach(row -> fill(
                    out,
                    row,
                    i -> dot(
                            ((Weights) weights.get(i / outputs)).values()[i % outputs],
                            0,
                            at(in, row),
                            i / outputs * inputs,
                            inputs)));
        }

        @Override
        public StreamOperations streams() {
            return new ScalarStreams(rows);
        }

        @Override
        public ExpertOperations experts() {
            return new ScalarExperts(rows);
        }

        @Override
        public SparseOperations sparse(SparseKv cache) {
            return new ScalarSparse(rows, cache.shape(), history, narrow);
        }

        @Override
        public void sample(Activations hidden, Matrix head) {
            for (Row row : rows) {
                if (row.span().draw() != null && row.position() == row.span().end() - 1) {
                    double[] odds = softmax(((Weights) head).times(at(hidden, row)));
                    int[] ids = IntStream.range(0, odds.length)
                            .boxed()
                            .sorted(Comparator.comparingDouble(id -> -odds[id]))
                            .limit(row.span().draw().topLogprobs())
                            .mapToInt(id -> id)
                            .toArray();
                    float[] logprobs = new float[ids.length];
                    IntStream.range(0, ids.length).forEach(i -> logprobs[i] = (float) Math.log(odds[ids[i]]));
                    samples.add(new Sample(ids[0], logprobs[0], ids, logprobs));
                }
            }
        }
    }
}
