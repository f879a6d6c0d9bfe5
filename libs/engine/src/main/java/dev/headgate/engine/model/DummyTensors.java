package dev.headgate.engine.model;

import dev.headgate.modelfiles.TensorType;
import dev.headgate.runtime.ElementType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/** Random weights, in the types that config.json implies. They depend only on the name, so all workers agree. */
final class DummyTensors implements TensorSource {
    /** 2^-7, as the scale of packed weights. */
    private static final byte SCALE = 120;

    @Override
    public TensorType type(String name, TensorType expected) {
        return expected;
    }

    @Override
    public boolean has(String name, boolean expected) {
        return expected;
    }

    @Override
    public void check(String name, List<Long> shape) {}

    @Override
    public void read(String name, List<Long> shape, TensorType type, Consumer<MemorySegment> reader) {
        long count = shape.stream().reduce(1L, Math::multiplyExact);
        var random = new SplittableRandom(name.hashCode());
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment values = arena.allocate(type.bytes(count));
            switch (type) {
                case F8_E8M0 -> values.fill(SCALE);
                case F8_E4M3 -> fill(values, ElementType.FLOAT8_E4M3, 0, 2, random);
                case I8, I64 -> fillBytes(values, random);
                case Q4_0, Q4_1, Q8_0, MXFP4 -> {
                    fillBytes(values, random);
                    for (long at = 0; at < values.byteSize(); at += type.bytes(type.blockValues())) {
                        setScale(values.asSlice(at), type);
                    }
                }
                // Scaled so that activations keep their size from layer to layer.
                default ->
                    fill(
                            values,
                            Weights.plain(name, type),
                            name.endsWith("norm.weight") || name.endsWith("layer_scalar") ? 1 : 0,
                            (float) Math.sqrt(3.0 / shape.getLast()),
                            random);
            }
            reader.accept(values);
        }
    }

    private static void fillBytes(MemorySegment values, SplittableRandom random) {
        for (long i = 0; i < values.byteSize(); i++) {
            values.set(ValueLayout.JAVA_BYTE, i, (byte) random.nextInt());
        }
    }

    private static void setScale(MemorySegment block, TensorType type) {
        if (type == TensorType.MXFP4) {
            block.set(ValueLayout.JAVA_BYTE, 0, SCALE);
        } else {
            ElementType.FLOAT16.set(block, 0, type == TensorType.Q8_0 ? 0x1p-12f : 0x1p-8f);
        }
        if (type == TensorType.Q4_1) {
            ElementType.FLOAT16.set(block, 1, -0x1p-5f);
        }
    }

    private static void fill(
            MemorySegment values, ElementType type, float centre, float spread, SplittableRandom random) {
        long count = values.byteSize() / type.bytes();
        for (long i = 0; i < count; i++) {
            type.set(values, i, centre + spread * random.nextInt() * 0x1p-31f);
        }
    }

    @Override
    public int index(String name, long stored, int bound) {
        return Math.floorMod(stored, bound);
    }

    @Override
    public Set<String> names() {
        return Set.of();
    }
}
