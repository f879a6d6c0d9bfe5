package dev.headgate.engine.model.quantized;

import dev.headgate.engine.model.CheckpointTensors;
import dev.headgate.engine.model.TensorSource;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorType;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/** A checkpoint with derived tensors in place of their sources. Each is made only while it is read. */
final class RepackedTensors implements TensorSource {
    private final CheckpointTensors stored;
    private final Map<String, Repacking.Derived> derived = new LinkedHashMap<>();
    private final Set<String> names;

    RepackedTensors(CheckpointTensors stored, Repacking repacking) {
        this.stored = stored;
        stored.names().stream()
                .flatMap(name -> repacking.derive(name, stored))
                .forEach(tensor -> derived.put(tensor.name(), tensor));
        names = new LinkedHashSet<>(stored.names());
        derived.values().forEach(tensor -> tensor.sources().forEach(names::remove));
        names.addAll(derived.keySet());
    }

    @Override
    public TensorType type(String name, TensorType expected) {
        Repacking.Derived tensor = derived.get(name);
        return tensor == null ? stored.type(name, expected) : tensor.type();
    }

    @Override
    public boolean has(String name, boolean expected) {
        return names.contains(name);
    }

    @Override
    public void check(String name, List<Long> shape) {
        Repacking.Derived tensor = derived.get(name);
        if (tensor == null) {
            stored.check(name, shape);
        } else if (!tensor.shape().equals(shape)) {
            throw new ModelFileException("tensor " + tensor.sources().getFirst() + " stands for the shape "
                    + tensor.shape() + ", but the model's config implies " + shape);
        }
    }

    @Override
    public void read(String name, List<Long> shape, TensorType type, Consumer<MemorySegment> reader) {
        Repacking.Derived tensor = derived.get(name);
        if (tensor == null) {
            stored.read(name, shape, type, reader);
            return;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment bytes = arena.allocate(type.bytes(shape.stream().reduce(1L, Math::multiplyExact)));
            tensor.writer().accept(bytes);
            reader.accept(bytes);
        }
    }

    @Override
    public int index(String name, long value, int bound) {
        return stored.index(name, value, bound);
    }

    @Override
    public Set<String> names() {
        return Collections.unmodifiableSet(names);
    }

    @Override
    public List<String> warnings() {
        return stored.warnings();
    }
}
