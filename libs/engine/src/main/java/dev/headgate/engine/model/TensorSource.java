package dev.headgate.engine.model;

import dev.headgate.modelfiles.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** Where weights come from. */
public interface TensorSource {
    /** @param expected what config.json implies, which a checkpoint overrules */
    TensorType type(String name, TensorType expected);

    /** @param expected what config.json implies, which a checkpoint overrules */
    boolean has(String name, boolean expected);

    /** @throws ModelFileException unless the tensor is there, with that shape */
    void check(String name, List<Long> shape);

    /** Passes on the tensor's bytes, which are valid only during the call. */
    void read(String name, List<Long> shape, TensorType type, Consumer<MemorySegment> reader);

    /** A stored value as an index below {@code bound}. */
    int index(String name, long stored, int bound);

    Set<String> names();

    /** Where the tensors overrule config.json. */
    default List<String> warnings() {
        return List.of();
    }
}
