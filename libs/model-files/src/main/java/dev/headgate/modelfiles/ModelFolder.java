package dev.headgate.modelfiles;

import dev.headgate.modelfiles.hub.Hub;
import dev.headgate.modelfiles.hub.HubException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.DoubleConsumer;

/** A folder on this machine that holds a model in Hugging Face's format. */
public final class ModelFolder {
    /** What a download must include. */
    public enum Contents {
        /** Configuration, tokenizer and chat template. */
        WITHOUT_WEIGHTS,
        WITH_WEIGHTS
    }

    private final Path path;
    private final ModelConfig config;

    private ModelFolder(Path path, ModelConfig config) {
        this.path = path;
        this.config = config;
    }

    /**
     * Opens a folder, or finds a hub model in the Hugging Face cache and downloads what is missing there. Several
     * processes may do so at once: each file is fetched by one of them.
     *
     * @param modelPath a folder, or else a hub id such as {@code HuggingFaceTB/SmolLM2-135M-Instruct}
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
        Path path = toPath(modelPath);
        if (Files.exists(path) || !Hub.isModelId(modelPath)) {
            return local(path);
        }
        try {
            return local(new Hub(modelPath, environment, progress)
                    .snapshot(contents == Contents.WITH_WEIGHTS, downloadedShare));
        } catch (HubException e) {
            throw new ModelFileException(e.getMessage(), e);
        }
    }

    public static ModelFolder local(Path path) {
        Path folder = path.toAbsolutePath().normalize();
        if (!Files.exists(folder)) {
            throw new ModelFileException("the model folder " + folder
                    + " does not exist; give an existing folder, or a hub id of the form owner/name");
        }
        if (!Files.isDirectory(folder)) {
            throw new ModelFileException(
                    folder + " is a file; give the folder that holds config.json and the .safetensors weights");
        }
        return new ModelFolder(folder, ModelConfig.read(folder));
    }

    public Path path() {
        return path;
    }

    public ModelConfig config() {
        return config;
    }

    /** What {@code generation_config.json} says, if anything. */
    public ModelConfig generationConfig() {
        return ModelConfig.readGeneration(path);
    }

    private static Path toPath(String modelPath) {
        try {
            return Path.of(modelPath);
        } catch (InvalidPathException e) {
            throw new ModelFileException("\"" + modelPath + "\" is neither a folder nor a hub id (owner/name)", e);
        }
    }
}
