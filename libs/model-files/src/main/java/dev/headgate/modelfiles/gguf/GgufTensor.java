package dev.headgate.modelfiles.gguf;

import java.nio.file.Path;
import java.util.List;

/**
 * A tensor as a header lists it. Whether its data fits the file is for the reader who knows its type's size.
 *
 * @param type as GGUF names it, such as {@code Q4_K}
 * @param shape outputs first, which is Hugging Face's order and the reverse of the file's
 */
public record GgufTensor(String name, String type, List<Long> shape, GgufFile source, long fileOffset) {
    public GgufTensor {
        shape = List.copyOf(shape);
    }

    public Path file() {
        return source.path();
    }
}
