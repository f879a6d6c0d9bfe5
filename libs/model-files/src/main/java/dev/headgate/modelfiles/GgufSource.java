package dev.headgate.modelfiles;

import dev.headgate.modelfiles.gguf.GgufException;
import dev.headgate.modelfiles.gguf.GgufFile;
import dev.headgate.modelfiles.gguf.GgufModel;
import dev.headgate.modelfiles.gguf.GgufTensor;
import dev.headgate.modelfiles.hub.HubException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * A GGUF model whose tensors have been checked against its files.
 *
 * @param interleavedRows by tensor, the size of the heads whose rows are not in Hugging Face's order
 */
record GgufSource(GgufModel model, ModelConfig config, List<TensorInfo> tensors, Map<String, Integer> interleavedRows) {
    private static final Set<TensorType> TYPES = EnumSet.of(
            TensorType.F32,
            TensorType.F16,
            TensorType.BF16,
            TensorType.Q8_0,
            TensorType.Q4_0,
            TensorType.Q4_1,
            TensorType.Q5_0,
            TensorType.Q5_1,
            TensorType.Q4_K,
            TensorType.Q5_K,
            TensorType.Q6_K,
            TensorType.IQ4_NL,
            TensorType.IQ4_XS,
            TensorType.MXFP4);

    static GgufSource open(Path anyFile) {
        try {
            JsonFiles.rejectLfsPointer(anyFile);
        } catch (IOException e) {
            throw JsonFiles.unreadable(anyFile, e);
        }
        return open(() -> new GgufModel(anyFile));
    }

    static GgufSource open(List<GgufFile> files) {
        return open(() -> new GgufModel(files));
    }

    private static GgufSource open(Supplier<GgufModel> opening) {
        try {
            GgufModel model = opening.get();
            ModelConfig config = ModelConfig.ofGguf(model.file(), model.config());
            var tensors = new ArrayList<TensorInfo>();
            var interleavedRows = new HashMap<String, Integer>();
            for (GgufModel.Weight weight : model.weights()) {
                GgufTensor stored = weight.stored();
                tensors.add(new TensorInfo(
                        weight.name(), type(stored), stored.shape(), stored.file(), stored.fileOffset()));
                if (weight.interleavedRows() > 0) {
                    interleavedRows.put(weight.name(), weight.interleavedRows());
                }
            }
            tensors.sort(Comparator.comparing(TensorInfo::file).thenComparingLong(TensorInfo::fileOffset));
            model.fileBytes().forEach((file, bytes) -> requireFit(file, bytes, tensors));
            return new GgufSource(model, config, List.copyOf(tensors), Map.copyOf(interleavedRows));
        } catch (GgufException | HubException e) {
            throw new ModelFileException(String.valueOf(e.getMessage()), e);
        }
    }

    Path file() {
        return model.file();
    }

    /** For what is read from the file only when it is wanted. */
    <T> T read(Function<GgufModel, T> reading) {
        try {
            return reading.apply(model);
        } catch (GgufException | HubException e) {
            throw new ModelFileException(String.valueOf(e.getMessage()), e);
        }
    }

    private static TensorType type(GgufTensor tensor) {
        TensorType type = TYPES.stream()
                .filter(known -> known.name().equals(tensor.type()))
                .findFirst()
                .orElseThrow(() -> GgufException.unsupported(
                        tensor.file(),
                        "the type " + tensor.type() + " of tensor " + tensor.name(),
                        TYPES.stream()
                                .map(TensorType::name)
                                .collect(Collectors.joining(
                                        ", ", "choose a file such as Q4_K_M or Q8_0, with only ", ""))));
        if (tensor.shape().getLast() % type.blockValues() != 0) {
            throw GgufException.damaged(
                    tensor.file(),
                    "tensor %s has rows of %s values, which do not fill blocks of %s"
                            .formatted(tensor.name(), tensor.shape().getLast(), type));
        }
        if (tensor.shape().size() == 1 && type.blockValues() > 1) {
            throw GgufException.unsupported(
                    tensor.file(),
                    "the type " + type + " of tensor " + tensor.name(),
                    "only matrices may be quantised");
        }
        return type;
    }

    /** @param tensors sorted by offset */
    private static void requireFit(Path file, long fileBytes, List<TensorInfo> tensors) {
        long end = 0;
        for (TensorInfo tensor : tensors) {
            if (tensor.file().equals(file)) {
                if (tensor.fileOffset() < end) {
                    throw GgufException.damaged(file, "tensor " + tensor.name() + " overlaps another");
                }
                end = tensor.fileOffset() + tensor.byteSize();
            }
        }
        if (end > fileBytes) {
            throw GgufException.truncated(file, fileBytes, end);
        }
    }
}
