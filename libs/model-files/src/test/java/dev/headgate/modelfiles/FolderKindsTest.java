package dev.headgate.modelfiles;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What people give as a model's folder. */
class FolderKindsTest {
    private static final Path FIXTURE = TestFolders.fixture("qwen2").path();
    private static final String OLD = "a".repeat(40);
    private static final String NEW = "b".repeat(40);

    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            adapter_config.json adapter_model.safetensors             | is a LoRA adapter, not a whole model; merge it
            adapter_config.json adapter_model.safetensors config.json | (its base is acme/base)
            config.json pytorch_model-00001-of-00002.bin              | PyTorch's .bin format
            params.json consolidated.00.pth                           | Meta's or Mistral's own format
            config.json model.onnx                                    | an ONNX export
            config.json zero_to_fp32.py                               | sharded training checkpoint
            model_index.json vae/config.json                          | diffusers pipeline
            manifests/x blobs/x                                       | Ollama's store
            checkpoint-500/config.json runs/x                         | give one of its folders, such as checkpoint-500
            models--acme--tiny/snapshots/x                            | such as models--acme--tiny
            snapshots/step-5/x                                        | has no config.json
            README.md                                                 | has no config.json
            """)
    void folderThatCannotBeServedIsNamedForWhatItIs(String files, String message) throws IOException {
        for (String name : files.split(" ", -1)) {
            write(name, "{\"base_model_name_or_path\": \"acme/base\"}");
        }

        assertRefused(message);
    }

    @Test
    void emptyFolderSuggestsAMissingVolume() {
        assertRefused("is empty; check that its volume is mounted");
    }

    @Test
    void olderTokenizerSaysHowToConvertIt() {
        assertThatThrownBy(() -> Tokenizer.load(TestFolders.with(folder, Map.of("tokenizer.model", ""))))
                .hasMessageContainingAll("older format", "save_pretrained");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "config.json",
                "model.safetensors",
                "tokenizer.json",
                "generation_config.json",
                "tokenizer_config.json",
                "chat_template.jinja"
            })
    void linkToAnAbsentBlobIsNeverTakenForAnAbsentFile(String name) throws IOException {
        for (String file : FolderKinds.names(FIXTURE)) {
            Files.createSymbolicLink(folder.resolve(file), FIXTURE.resolve(file));
        }
        Files.deleteIfExists(folder.resolve(name));
        Files.createSymbolicLink(folder.resolve(name), Path.of("../../blobs/absent"));

        assertRefused(name + " is a broken link", "the whole cache");
    }

    @Test
    void folderOfTheHubsCacheFollowsItsRefs() throws IOException {
        write("snapshots/" + OLD + "/config.json", "{}");
        assertThat(ModelFolder.local(folder).path()).hasFileName(OLD);

        write("snapshots/" + NEW + "/config.json", "{}");
        assertRefused("without a snapshot of main", "--revision", OLD, NEW);

        write("refs/main", NEW);
        write("refs/v1", OLD);
        assertThat(ModelFolder.local(folder).path()).hasFileName(NEW);
        assertThat(at(folder, "v1").path()).hasFileName(OLD);
        assertThat(at(folder, OLD).path()).hasFileName(OLD);
    }

    @Test
    void revisionOfAPlainFolderIsRefused() {
        assertThatThrownBy(() -> at(FIXTURE, "v1")).hasMessageContaining("leave it out, or give the hub id");
    }

    @ParameterizedTest
    @CsvSource({"adapter_config.json, is not applied", "model-00001-of-00002.safetensors, the shards are ignored"})
    void weightsThatAreLeftOutAreWarnedOf(String name, String warning) {
        assertThat(TestFolders.with(folder, Map.of("model.safetensors", "", name, ""))
                        .warnings())
                .singleElement()
                .asString()
                .contains(warning);
    }

    private static ModelFolder at(Path path, String revision) {
        return ModelFolder.resolve(
                path.toString(),
                Optional.of(revision),
                ModelFolder.Contents.WITH_WEIGHTS,
                Map.of(),
                System.err,
                _ -> {});
    }

    private void write(String name, String content) throws IOException {
        Files.createDirectories(folder.resolve(name).getParent());
        Files.writeString(folder.resolve(name), content);
    }

    private void assertRefused(String... fragments) {
        assertThatThrownBy(() -> {
                    ModelFolder model = ModelFolder.local(folder);
                    Checkpoint.open(model);
                    ChatTemplate.load(model);
                    Tokenizer.load(model).close();
                })
                .isInstanceOf(ModelFileException.class)
                .hasMessageContainingAll(fragments);
    }
}
