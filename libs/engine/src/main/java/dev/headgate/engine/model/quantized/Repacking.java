package dev.headgate.engine.model.quantized;

import dev.headgate.engine.model.CheckpointTensors;
import dev.headgate.modelfiles.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Makes tensors that the loader can read out of those that a quantiser stored. */
public interface Repacking {
    /**
     * @param sources the stored tensors that it replaces
     * @param writer fills zeroed memory of its size
     */
    record Derived(
            String name, TensorType type, List<Long> shape, List<String> sources, Consumer<MemorySegment> writer) {}

    /** What a stored tensor is the main source of. It checks the shapes, but reads nothing yet. */
    Stream<Derived> derive(String name, CheckpointTensors stored);

    /** Passes on a stored tensor's bytes. */
    static void read(CheckpointTensors stored, String name, Consumer<MemorySegment> reader) {
        TensorType type = stored.type(name, TensorType.U8);
        stored.read(name, stored.shape(name), type, reader);
    }
}
