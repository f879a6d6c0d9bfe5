package dev.headgate.modelfiles;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.modelfiles.hub.WeightFiles;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;

/** The weights of a model, in one file or several, under Hugging Face's names and in its order of rows whether they are
 * safetensors or GGUF. Immutable; holds no open file. */
public final class Checkpoint {
    private final Map<String, TensorInfo> tensors = new LinkedHashMap<>();

    private final Map<String, Integer> interleavedRows;

    private Checkpoint(ModelFolder folder) {
        this.interleavedRows = folder.gguf().map(GgufSource::interleavedRows).orElse(Map.of());
    }

    /** Reads and validates every header, so that a damaged download is found before any weight is loaded. */
    public static Checkpoint open(ModelFolder folder) {
        Path single = folder.path().resolve(WeightFiles.SINGLE);
        Path index = folder.path().resolve(WeightFiles.INDEX);
        var checkpoint = new Checkpoint(folder);
        if (folder.gguf().isPresent()) {
            folder.gguf().get().tensors().forEach(tensor -> checkpoint.tensors.put(tensor.name(), tensor));
        } else if (JsonFiles.isPresent(single)) {
            checkpoint.addFile(single);
        } else if (JsonFiles.isPresent(index)) {
            checkpoint.addShards(folder.path(), index);
        } else {
            unindexedShards(folder.path()).forEach(checkpoint::addFile);
        }
        return checkpoint;
    }

    public Optional<TensorInfo> find(String name) {
        return Optional.ofNullable(tensors.get(name));
    }

    /** Every tensor, in the order in which it is stored. */
    public Collection<TensorInfo> tensors() {
        return Collections.unmodifiableCollection(tensors.values());
    }

    /** Maps one tensor for the calling thread, which must close it. One whose rows are stored in another order is copied. */
    public MappedTensor map(TensorInfo tensor) {
        if (!tensor.equals(tensors.get(tensor.name()))) {
            throw new IllegalArgumentException(tensor + " is not part of this checkpoint");
        }
        Integer headRows = interleavedRows.get(tensor.name());
        return headRows == null ? MappedTensor.map(tensor) : MappedTensor.deinterleave(tensor, headRows);
    }

    /** Their names say whether any is missing, so they need no index. */
    private static List<Path> unindexedShards(Path folder) {
        List<Matcher> shards = FolderKinds.names(folder).stream()
                .map(WeightFiles.NUMBERED_SHARD::matcher)
                .filter(Matcher::matches)
                .toList();
        if (shards.isEmpty()) {
            throw FolderKinds.refusal(
                    folder,
                    "has neither %s nor %s; only safetensors and GGUF weights can be loaded"
                            .formatted(WeightFiles.SINGLE, WeightFiles.INDEX));
        }
        for (Matcher shard : shards) {
            if (Integer.parseInt(shard.group(1)) != shards.size()) {
                throw new ModelFileException(
                        "%s has %s of the shards that %s belongs with, and no %s; copy or download the complete model folder"
                                .formatted(folder, shards.size(), shard.group(), WeightFiles.INDEX));
            }
        }
        return shards.stream().map(shard -> folder.resolve(shard.group())).toList();
    }

    private void addShards(Path folder, Path indexFile) {
        JsonNode index = JsonFiles.readObject(indexFile);
        var shards =
                WeightFiles.shardsOf(index).orElseThrow(() -> JsonFiles.damaged(indexFile, WeightFiles.INVALID_INDEX));
        shards.forEach(shard -> addFile(folder.resolve(shard)));
        index.path("weight_map").forEachEntry((name, shard) -> {
            if (!tensors.containsKey(name)) {
                throw JsonFiles.damaged(folder.resolve(shard.asText()), "it lacks tensor " + name + " of the index");
            }
        });
    }

    private void addFile(Path file) {
        for (TensorInfo tensor : SafetensorsHeader.read(file)) {
            TensorInfo earlier = tensors.putIfAbsent(tensor.name(), tensor);
            if (earlier != null) {
                throw JsonFiles.damaged(file, "its tensor " + tensor.name() + " is also in " + earlier.file());
            }
        }
    }
}
