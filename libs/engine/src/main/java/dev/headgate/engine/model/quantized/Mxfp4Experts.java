package dev.headgate.engine.model.quantized;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.headgate.engine.model.CheckpointTensors;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** gpt-oss's experts, as GGUF's MXFP4 blocks. In its {@code gate_up_proj}, even rows are gates and odd ones are ups. */
record Mxfp4Experts() implements Repacking {
    private static final int VALUES = 32;
    private static final int CODE_BYTES = VALUES / 2;

    @Override
    public Stream<Derived> derive(String name, CheckpointTensors stored) {
        if (!name.endsWith("_proj_blocks")) {
            return Stream.empty();
        }
        String module = name.substring(0, name.length() - "_blocks".length());
        String scales = module + "_scales";
        List<Long> shape = stored.shape(scales);
        if (shape.size() != 2
                || stored.type(name, TensorType.U8) != TensorType.U8
                || stored.type(scales, TensorType.U8).bytes(1) != 1) {
            throw new ModelFileException("tensors " + name + " and " + scales + " must be rows of MXFP4 in U8");
        }
        stored.check(name, List.of(shape.getFirst(), shape.getLast(), (long) CODE_BYTES));
        List<String> parts = module.endsWith("gate_up_proj")
                ? List.of(module.replace("gate_up", "gate"), module.replace("gate_up", "up"))
                : List.of(module);
        long rows = shape.getFirst() / parts.size();
        long blocks = shape.getLast();
        return IntStream.range(0, parts.size())
                .mapToObj(part -> new Derived(
                        parts.get(part) + ".weight",
                        TensorType.MXFP4,
                        List.of(rows, blocks * VALUES),
                        List.of(name, scales),
                        to -> Repacking.read(
                                stored,
                                name,
                                codes -> Repacking.read(stored, scales, exponents -> {
                                    for (long block = 0; block < rows * blocks; block++) {
                                        long from = (block / blocks * parts.size() + part) * blocks + block % blocks;
                                        to.set(JAVA_BYTE, block * (1 + CODE_BYTES), exponents.get(JAVA_BYTE, from));
                                        reorder(codes, from * CODE_BYTES, to, block * (1 + CODE_BYTES) + 1);
                                    }
                                }))));
    }

    /** From bytes of neighbours to bytes of values that lie 16 apart. */
    private static void reorder(MemorySegment from, long fromAt, MemorySegment to, long toAt) {
        for (int i = 0; i < CODE_BYTES / 2; i++) {
            int low = from.get(JAVA_BYTE, fromAt + i);
            int high = from.get(JAVA_BYTE, fromAt + CODE_BYTES / 2 + i);
            to.set(JAVA_BYTE, toAt + 2L * i, (byte) ((low & 0x0f) | high << 4));
            to.set(JAVA_BYTE, toAt + 2L * i + 1, (byte) ((low >> 4 & 0x0f) | (high & 0xf0)));
        }
    }
}
