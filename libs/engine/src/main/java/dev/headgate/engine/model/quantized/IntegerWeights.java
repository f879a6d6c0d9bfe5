package dev.headgate.engine.model.quantized;

import static dev.headgate.engine.model.quantized.Quantization.require;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.headgate.engine.model.CheckpointTensors;
import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.runtime.ElementType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Weights that are {@code (code - zero) * scale}, with a scale and a zero for each group of inputs, as GGUF's blocks.
 * Every code is kept. A block's scale, and its zero times that, are rounded to float16.
 *
 * @param group how many inputs share a scale; zero for all
 * @param symmetric whether every zero is the middle code
 */
record IntegerWeights(Layout layout, int bits, int group, boolean symmetric) implements Repacking {
    private static final int BLOCK = 32;

    enum Layout {
        /** Words of eight outputs, in the order 0, 2, 4, 6, 1, 3, 5, 7, and a row of them for each input. */
        AWQ("qweight", "scales", "qzeros"),
        /** Words of consecutive inputs, and a row of them across the outputs. Zeros are stored less one. */
        GPTQ("qweight", "scales", "qzeros"),
        /** The same, with the zeros as they are. */
        GPTQ_V2("qweight", "scales", "qzeros"),
        /** Words of consecutive inputs, and a row of them for each output. */
        PACKED("weight_packed", "weight_scale", "weight_zero_point"),
        /** A signed byte for each weight. */
        BYTES("weight", "weight_scale", "weight_zero_point");

        final String codes;
        final String scales;
        final String zeros;

        Layout(String codes, String scales, String zeros) {
            this.codes = codes;
            this.scales = scales;
            this.zeros = zeros;
        }

        boolean hasRowPerOutput() {
            return this == PACKED || this == BYTES;
        }
    }

    static IntegerWeights awq(ModelConfig section) {
        require(section, "version", section.text("version", "gemm").equalsIgnoreCase("gemm"), "gemm");
        require(section, "bits", section.positiveInt("bits", 4) == 4, "4");
        require(section, "zero_point", section.flag("zero_point", true), "true");
        return of(section, Layout.AWQ, "bits", false);
    }

    static IntegerWeights gptq(ModelConfig section) {
        String format = section.text("checkpoint_format", "gptq");
        require(section, "checkpoint_format", List.of("gptq", "gptq_v2").contains(format), "gptq or gptq_v2");
        require(
                section,
                "desc_act",
                !section.flag("desc_act", false)
                        || section.flag("static_groups", false)
                        || section.number("group_size", -1) < 0,
                "false");
        return of(section, format.equals("gptq") ? Layout.GPTQ : Layout.GPTQ_V2, "bits", section.flag("sym", true));
    }

    static IntegerWeights compressed(ModelConfig weights, boolean packed) {
        require(
                weights,
                "strategy",
                List.of("group", "channel").contains(weights.text("strategy", "group")),
                "group or channel");
        require(
                weights,
                "num_bits",
                packed || weights.positiveInt("num_bits") == 8,
                "8 where the codes are not packed");
        return of(weights, packed ? Layout.PACKED : Layout.BYTES, "num_bits", weights.flag("symmetric", true));
    }

    private static IntegerWeights of(ModelConfig section, Layout layout, String bitsKey, boolean symmetric) {
        int bits = section.positiveInt(bitsKey, 4);
        int group = (int) Math.max(0, section.number("group_size", -1));
        require(section, bitsKey, bits == 4 || (bits == 8 && symmetric), "4, or 8 if symmetric");
        require(section, "group_size", group % BLOCK == 0, "a multiple of " + BLOCK);
        return new IntegerWeights(layout, bits, group, symmetric);
    }

    TensorType type() {
        return bits == 8 ? TensorType.Q8_0 : symmetric ? TensorType.Q4_0 : TensorType.Q4_1;
    }

    @Override
    public Stream<Derived> derive(String name, CheckpointTensors stored) {
        String module = name.substring(0, name.lastIndexOf('.') + 1);
        TensorType codeType = layout == Layout.BYTES ? TensorType.I8 : TensorType.I32;
        if (!name.equals(module + layout.codes) || stored.type(name, codeType) != codeType) {
            return Stream.empty();
        }
        var matrix = new Matrix(this, stored, module);
        List<String> sources = Stream.of(
                        layout.codes, layout.scales, layout.zeros, "g_idx", "weight_g_idx", "weight_shape")
                .map(module::concat)
                .filter(stored.names()::contains)
                .toList();
        return Stream.of(new Derived(
                module + "weight",
                type(),
                List.of((long) matrix.outputs, (long) matrix.inputs),
                sources,
                matrix::write));
    }

    /** One module's tensors, whose shapes agree. */
    private static final class Matrix {
        private final IntegerWeights format;
        private final Layout layout;
        private final CheckpointTensors stored;
        private final String module;
        private final int perWord;
        private final int outputs;
        private final int inputs;
        private final int groups;
        private final boolean hasZeros;

        Matrix(IntegerWeights format, CheckpointTensors stored, String module) {
            this.format = format;
            this.layout = format.layout;
            this.stored = stored;
            this.module = module;
            this.perWord = Integer.SIZE / format.bits;
            List<Long> shape = stored.shape(module + layout.codes);
            long down = shape.size() == 2 ? shape.getFirst() : 0;
            long across = shape.size() == 2 ? shape.getLast() : 0;
            this.outputs =
                    Math.toIntExact(layout.hasRowPerOutput() ? down : layout == Layout.AWQ ? across * perWord : across);
            this.inputs = Math.toIntExact(
                    switch (layout) {
                        case AWQ -> down;
                        case GPTQ, GPTQ_V2 -> down * perWord;
                        case PACKED -> across * perWord;
                        case BYTES -> across;
                    });
            if (inputs == 0 || inputs % BLOCK != 0) {
                throw new ModelFileException("tensor " + module + layout.codes + " has shape " + shape
                        + ", and so no whole blocks of " + BLOCK + " inputs");
            }
            this.groups = format.group == 0 ? 1 : Math.ceilDiv(inputs, format.group);
            this.hasZeros = !format.symmetric;
            stored.check(module + layout.scales, inOrder(outputs));
            if (hasZeros) {
                stored.check(module + layout.zeros, inOrder(Math.ceilDiv(outputs, perWord)));
                requireWords(module + layout.zeros);
            }
        }

        private List<Long> inOrder(long ofOutputs) {
            return layout.hasRowPerOutput() ? List.of(ofOutputs, (long) groups) : List.of((long) groups, ofOutputs);
        }

        private void requireWords(String name) {
            if (stored.type(name, TensorType.I32) != TensorType.I32) {
                throw new ModelFileException("tensor " + name + " must be I32");
            }
        }

        private int groupOf(int input) {
            return format.group == 0 ? 0 : input / format.group;
        }

        void write(MemorySegment to) {
            Stream.of("g_idx", "weight_g_idx")
                    .map(module::concat)
                    .filter(stored.names()::contains)
                    .forEach(this::requireInputsInOrder);
            Repacking.read(
                    stored,
                    module + layout.codes,
                    codes -> Repacking.read(stored, module + layout.scales, scales -> {
                        if (hasZeros) {
                            Repacking.read(stored, module + layout.zeros, zeros -> write(codes, scales, zeros, to));
                        } else {
                            write(codes, scales, MemorySegment.NULL, to);
                        }
                    }));
        }

        private void requireInputsInOrder(String name) {
            stored.check(name, List.of((long) inputs));
            requireWords(name);
            Repacking.read(stored, name, listed -> {
                if (IntStream.range(0, inputs)
                        .anyMatch(input -> listed.getAtIndex(JAVA_INT_UNALIGNED, input) != groupOf(input))) {
                    throw new ModelFileException(
                            "tensor " + name
                                    + " reorders the inputs, which is not supported; use a release without desc_act or actorder");
                }
            });
        }

        private void write(MemorySegment codes, MemorySegment scales, MemorySegment zeros, MemorySegment to) {
            ElementType scaleType =
                    Weights.plain(module + layout.scales, stored.type(module + layout.scales, TensorType.F16));
            long blockBytes = format.type().bytes(BLOCK);
            int blocks = inputs / BLOCK;
            for (long index = 0; index < (long) outputs * blocks; index++) {
                // In the order in which the codes are stored.
                int output = (int) (layout.hasRowPerOutput() ? index / blocks : index % outputs);
                int first = BLOCK * (int) (layout.hasRowPerOutput() ? index % blocks : index / outputs);
                long group = groupOf(first);
                float scale = scaleType.get(
                        scales, layout.hasRowPerOutput() ? (long) output * groups + group : group * outputs + output);
                long at = ((long) output * blocks + first / BLOCK) * blockBytes;
                ElementType.FLOAT16.set(to, at / Short.BYTES, scale);
                if (hasZeros) {
                    ElementType.FLOAT16.set(to, at / Short.BYTES + 1, -zero(zeros, output, group) * scale);
                }
                writeCodes(codes, output, first, to, at + blockBytes - (long) BLOCK * format.bits / Byte.SIZE);
            }
        }

        private void writeCodes(MemorySegment codes, int output, int first, MemorySegment to, long at) {
            for (int i = 0; i < BLOCK * format.bits / Byte.SIZE; i++) {
                int code = code(codes, output, first + i);
                to.set(JAVA_BYTE, at + i, (byte)
                        (format.bits == 8 ? code - 128 : code | code(codes, output, first + BLOCK / 2 + i) << 4));
            }
        }

        /** Unsigned. */
        private int code(MemorySegment codes, int output, int input) {
            return switch (layout) {
                case AWQ -> field(codes, (long) input * (outputs >> 3) + (output >> 3), awqPlace(output));
                case GPTQ, GPTQ_V2 -> field(codes, (long) (input / perWord) * outputs + output, input % perWord);
                case PACKED -> field(codes, ((long) output * inputs + input) / perWord, input % perWord);
                case BYTES -> codes.get(JAVA_BYTE, (long) output * inputs + input) + 128;
            };
        }

        private int zero(MemorySegment zeros, int output, long group) {
            long word = group * Math.ceilDiv(outputs, perWord) + output / perWord;
            return switch (layout) {
                case AWQ -> field(zeros, word, awqPlace(output));
                case GPTQ -> field(zeros, word, output % perWord) + 1;
                case GPTQ_V2 -> field(zeros, word, output % perWord);
                case PACKED, BYTES -> field(zeros, (long) (output / perWord) * groups + group, output % perWord);
            };
        }

        private static int awqPlace(int output) {
            return (output & 7) / 2 + (output & 1) * 4;
        }

        private int field(MemorySegment words, long word, int place) {
            return (words.getAtIndex(JAVA_INT_UNALIGNED, word) >>> (place * format.bits)) & ((1 << format.bits) - 1);
        }
    }
}
