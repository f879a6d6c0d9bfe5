package dev.headgate.modelfiles;

import java.nio.file.Path;
import java.util.List;

/** One tensor of a checkpoint: little-endian, row-major, {@code fileOffset} bytes into {@code file}. */
public record TensorInfo(String name, TensorType type, List<Long> shape, Path file, long fileOffset) {
    public TensorInfo {
        shape = List.copyOf(shape);
    }

    public long elementCount() {
        return shape.stream().reduce(1L, Math::multiplyExact);
    }

    public long byteSize() {
        return type.bytes(elementCount());
    }
}
