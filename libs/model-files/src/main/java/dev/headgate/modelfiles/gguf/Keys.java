package dev.headgate.modelfiles.gguf;

import com.fasterxml.jackson.databind.node.ArrayNode;
import java.util.List;
import java.util.Map;

/** The keys of a file's own architecture, without the prefix that they share, and its small tensors. */
record Keys(Metadata metadata, String architecture, Map<String, GgufTensor> tensors) {
    private static final int MAX_WIDTH = 1 << 20;
    private static final int MAX_PARTS = 1 << 10;

    String full(String name) {
        return architecture + "." + name;
    }

    boolean has(String name) {
        return metadata.has(full(name));
    }

    double positive(String name) {
        return metadata.positive(full(name));
    }

    double positive(String name, double fallback) {
        return has(name) ? positive(name) : fallback;
    }

    int width(String name) {
        return metadata.integer(full(name), 1, MAX_WIDTH);
    }

    int width(String name, int fallback) {
        return has(name) ? width(name) : fallback;
    }

    /** Of layers, heads or experts. */
    int parts(String name) {
        return metadata.integer(full(name), 1, MAX_PARTS);
    }

    /** Zero if the key is absent. */
    int count(String name) {
        return metadata.integer(full(name), 0, Integer.MAX_VALUE, 0);
    }

    /** Without those at the end that guess further tokens. */
    int layers() {
        return parts("block_count") - metadata.integer(full("nextn_predict_layers"), 0, parts("block_count") - 1, 0);
    }

    /** A key may have one value for all layers, or one for each. */
    int widthOfLayer(String name, int layer) {
        return metadata.isArray(full(name))
                ? (int) metadata.numbers(full(name), parts("block_count"))[layer]
                : width(name);
    }

    List<Boolean> flagsOfLayers(String name) {
        return metadata.flags(full(name), parts("block_count")).subList(0, layers());
    }

    /** Lists the positive values of a tensor that has one for each rotary pair. */
    void copyDivisors(String tensorName, int pairs, ArrayNode divisors) {
        GgufTensor tensor = tensors.get(tensorName);
        if (tensor == null) {
            throw GgufException.damaged(metadata.file(), "it has no " + tensorName);
        }
        if (!tensor.type().equals("F32") || !tensor.shape().equals(List.of((long) pairs))) {
            throw GgufException.damaged(tensor.file(), tensor.name() + " is not " + pairs + " values of F32");
        }
        for (float divisor : Metadata.numbersAt(tensor.source(), tensor.fileOffset(), ValueType.FLOAT32, pairs)) {
            if (!Float.isFinite(divisor) || divisor <= 0) {
                throw GgufException.damaged(tensor.file(), tensor.name() + " holds " + divisor);
            }
            divisors.add((double) divisor);
        }
    }

    /** If the file has the key at all. */
    void require(String name, int supported) {
        double value = metadata.number(full(name), supported);
        if (value != supported) {
            throw unsupported(
                    full(name) + " of "
                            + (value == Math.rint(value)
                                    ? String.valueOf((long) value)
                                    : String.valueOf((float) value)),
                    "it must be " + supported);
        }
    }

    int vocabulary() {
        GgufTensor embedding = tensors.get(TensorNames.EMBEDDING);
        if (embedding == null) {
            throw new GgufException(
                    metadata.file() + " has no " + TensorNames.EMBEDDING + "; give a GGUF with a model's weights");
        }
        if (embedding.shape().size() != 2 || embedding.shape().getFirst() > MAX_WIDTH) {
            throw GgufException.damaged(embedding.file(), embedding.name() + " has the shape " + embedding.shape());
        }
        return embedding.shape().getFirst().intValue();
    }

    int headSize() {
        return width("attention.key_length", Math.max(1, width("embedding_length") / parts("attention.head_count")));
    }

    GgufException unsupported(String what, String instead) {
        return GgufException.unsupported(metadata.file(), what, instead);
    }
}
