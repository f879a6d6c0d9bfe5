package dev.headgate.modelfiles;

import dev.headgate.modelfiles.gguf.GgufFiles;
import dev.headgate.modelfiles.gguf.GgufModel;
import dev.headgate.modelfiles.hub.Hub;
import dev.headgate.modelfiles.hub.HubException;
import dev.headgate.modelfiles.hub.OtherFormats;
import dev.headgate.modelfiles.hub.WeightFiles;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.DoubleConsumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** A model on this machine: a folder in Hugging Face's format, or a GGUF, which is read as if it were one. */
public final class ModelFolder {
    /** What a download must include. */
    public enum Contents {
        /** Configuration, tokenizer and chat template. Of a GGUF that is not cached, the header is read from the hub. */
        WITHOUT_WEIGHTS,
        WITH_WEIGHTS
    }

    private static final Pattern TAGGED = Pattern.compile("([^:]+):(\\w[\\w.+-]{0,250})");
    private static final int MAX_LISTED_FILES = 40;

    private final Path path;
    private final ModelConfig config;
    private final Optional<GgufSource> gguf;
    private final List<String> warnings;

    private ModelFolder(Path path, ModelConfig config, Optional<GgufSource> gguf, List<String> warnings) {
        this.warnings = List.copyOf(warnings);
        this.path = path;
        this.config = config;
        this.gguf = gguf;
    }

    /**
     * Opens a folder, or finds a hub model in the Hugging Face cache and downloads what is missing there. Several
     * processes may do so at once: each file is fetched by one of them.
     *
     * @param modelPath a folder or a GGUF file, or else a hub id such as {@code HuggingFaceTB/SmolLM2-135M-Instruct},
     *     which may end in the tag of a GGUF, such as {@code :Q4_K_M}
     * @param environment where {@code HF_HOME}, {@code HF_TOKEN} and the like are looked up
     * @param progress written to only while this call downloads
     */
    public static ModelFolder resolve(
            String modelPath, Contents contents, Map<String, String> environment, PrintStream progress) {
        return resolve(modelPath, contents, environment, progress, _ -> {});
    }

    /**
     * @param downloadedShare told on the calling thread how much of the missing weights has arrived, from 0 to 1, also
     *     while another process fetches them. It is never called if nothing is missing.
     */
    public static ModelFolder resolve(
            String modelPath,
            Contents contents,
            Map<String, String> environment,
            PrintStream progress,
            DoubleConsumer downloadedShare) {
        return resolve(modelPath, Optional.empty(), contents, environment, progress, downloadedShare);
    }

    /** @param revision a branch, a tag or a commit of a hub model */
    public static ModelFolder resolve(
            String modelPath,
            Optional<String> revision,
            Contents contents,
            Map<String, String> environment,
            PrintStream progress,
            DoubleConsumer downloadedShare) {
        Path path = toPath(modelPath);
        Matcher tagged = TAGGED.matcher(modelPath);
        Optional<String> tag = tagged.matches() ? Optional.of(tagged.group(2)) : Optional.empty();
        String modelId = tag.isPresent() ? tagged.group(1) : modelPath;
        if (JsonFiles.isPresent(path) || !Hub.isModelId(modelId) || (tag.isEmpty() && GgufFiles.hasSuffix(modelPath))) {
            return local(path, revision);
        }
        try {
            var hub = new Hub(modelId, revision.orElse(Hub.MAIN), environment, progress);
            return hub.gguf(tag, contents == Contents.WITH_WEIGHTS, downloadedShare)
                    .map(GgufSource::open)
                    .map(ModelFolder::ofGguf)
                    .orElseGet(() -> ofFolder(hub.snapshot(contents == Contents.WITH_WEIGHTS, downloadedShare)
                            .toAbsolutePath()
                            .normalize()));
        } catch (HubException e) {
            throw new ModelFileException(e.getMessage(), e);
        }
    }

    /** @param path a folder, a model's folder in the hub's cache, a GGUF file, or any one of a GGUF's splits */
    public static ModelFolder local(Path path) {
        return local(path, Optional.empty());
    }

    private static ModelFolder local(Path path, Optional<String> revision) {
        Path found = path.toAbsolutePath().normalize();
        if (!JsonFiles.isPresent(found)) {
            throw new ModelFileException(
                    GgufFiles.hasSuffix(found.toString())
                            ? "the model file " + found
                                    + " does not exist; give an existing file, or a hub id of the form owner/name:Q4_K_M"
                            : "the model folder " + found
                                    + " does not exist; give an existing folder, or a hub id of the form owner/name");
        }
        try {
            if (Hub.isCachedRepository(found)) {
                return local(Hub.snapshotIn(found, revision));
            }
            if (revision.isPresent()) {
                throw new ModelFileException("--revision chooses among a hub model's commits, but " + found
                        + " is on this machine; leave it out, or give the hub id");
            }
            if (Files.readAttributes(found, BasicFileAttributes.class).isDirectory()) {
                Optional<Path> file = hasSafetensors(found) ? Optional.empty() : findGguf(found);
                return file.map(GgufSource::open).map(ModelFolder::ofGguf).orElseGet(() -> ofFolder(found));
            }
            if (Files.isRegularFile(found) && GgufFiles.isGguf(found)) {
                return ofGguf(GgufSource.open(found));
            }
        } catch (IOException e) {
            throw JsonFiles.unreadable(found, e);
        } catch (HubException e) {
            throw new ModelFileException(e.getMessage(), e);
        }
        throw new ModelFileException(
                found + " is a file; give the folder that holds config.json and the .safetensors weights, or a GGUF");
    }

    /** What to call the model: {@code modelPath} itself, or for a GGUF file its name without folder, split and suffix. */
    public static String nameOf(String modelPath) {
        return Files.isRegularFile(toPath(modelPath)) ? GgufFiles.stem(modelPath) : modelPath;
    }

    /** For a GGUF, the folder that it lies in, which does not exist if only its header has been read from the hub. */
    public Path path() {
        return path;
    }

    public ModelConfig config() {
        return config;
    }

    /** What {@code generation_config.json} says, if anything. */
    public ModelConfig generationConfig() {
        return gguf.map(source -> ModelConfig.ofGguf(source.file(), source.read(GgufModel::generationConfig)))
                .orElseGet(() -> ModelConfig.readGeneration(path));
    }

    /** Where the folder's config and weight files disagree, and what was chosen. */
    public List<String> warnings() {
        return warnings;
    }

    public boolean isGguf() {
        return gguf.isPresent();
    }

    Optional<GgufSource> gguf() {
        return gguf;
    }

    private static ModelFolder ofFolder(Path folder) {
        if (!JsonFiles.isPresent(folder.resolve("config.json"))) {
            throw FolderKinds.refusal(folder, "has no config.json; copy or download the complete model folder");
        }
        var warnings = new ArrayList<String>();
        ModelConfig config = ModelConfig.read(folder, warnings::add);
        if (Files.exists(folder.resolve(OtherFormats.ADAPTER_CONFIG))) {
            warnings.add("the LoRA adapter in " + folder + " is not applied; merge it, unless the weights include it");
        }
        if (Files.exists(folder.resolve(WeightFiles.SINGLE))
                && FolderKinds.names(folder).stream().anyMatch(WeightFiles.NUMBERED_SHARD.asMatchPredicate())) {
            warnings.add(folder + " has shards beside " + WeightFiles.SINGLE + "; the shards are ignored");
        }
        return new ModelFolder(folder, config, Optional.empty(), warnings);
    }

    private static ModelFolder ofGguf(GgufSource source) {
        return new ModelFolder(
                Objects.requireNonNull(source.file().getParent()), source.config(), Optional.of(source), List.of());
    }

    private static boolean hasSafetensors(Path folder) {
        return Files.exists(folder.resolve("config.json"))
                && (Files.exists(folder.resolve(WeightFiles.SINGLE))
                        || Files.exists(folder.resolve(WeightFiles.INDEX)));
    }

    /** The file of the folder's only GGUF model, if it has any. */
    private static Optional<Path> findGguf(Path folder) {
        List<String> names =
                FolderKinds.names(folder).stream().filter(GgufFiles::hasSuffix).toList();
        List<String> models = GgufFiles.models(names);
        if (models.size() > 1) {
            throw new ModelFileException("%s holds %s GGUF models; give one of the files: %s"
                    .formatted(
                            folder,
                            models.size(),
                            models.stream().limit(MAX_LISTED_FILES).collect(Collectors.joining(", "))));
        }
        if (models.isEmpty() && !names.isEmpty() && !Files.exists(folder.resolve("config.json"))) {
            throw new ModelFileException("%s holds only side files, such as %s; download the GGUF of the model itself"
                    .formatted(folder, names.getFirst()));
        }
        return models.stream().findFirst().map(folder::resolve);
    }

    private static Path toPath(String modelPath) {
        try {
            return Path.of(modelPath);
        } catch (InvalidPathException e) {
            throw new ModelFileException("\"" + modelPath + "\" is neither a folder nor a hub id (owner/name)", e);
        }
    }
}
