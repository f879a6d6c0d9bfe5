package dev.headgate.engine.model.quantized;

import dev.headgate.engine.model.CheckpointTensors;
import dev.headgate.modelfiles.TensorType;
import java.util.List;
import java.util.stream.Stream;

/** Gives the scales of FP8 matrices one name and two dimensions, whether they cover blocks, rows or a whole tensor. */
record Float8Scales() implements Repacking {
    @Override
    public Stream<Derived> derive(String name, CheckpointTensors stored) {
        String scale = name.replaceFirst("[.]weight_scale(_inv)?$", ".scale");
        if (scale.equals(name)) {
            return Stream.empty();
        }
        List<Long> shape = stored.shape(name);
        return Stream.of(new Derived(
                scale,
                stored.type(name, TensorType.F32),
                shape.size() < 2 ? List.of(shape.isEmpty() ? 1L : shape.getFirst(), 1L) : shape,
                List.of(name),
                to -> Repacking.read(stored, name, to::copyFrom)));
    }
}
