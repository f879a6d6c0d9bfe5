package dev.headgate.modelfiles;

import static dev.headgate.modelfiles.TestGguf.FIXTURES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Finding a GGUF on this machine, and reading it as the folder that it was converted from. */
class GgufModelTest {
    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({
        "llama.gguf, llama",
        "qwen2-f32-yarn.gguf, odd/qwen2-f32-yarn",
        "qwen3-bf16-wide-heads.gguf, odd/qwen3-bf16-wide-heads",
        "llama-f16-00001-of-00003.gguf, odd/llama-f16-sharded",
        "llama-f16-00003-of-00003.gguf, odd/llama-f16-sharded"
    })
    void tensorsHaveTheNamesShapesAndRowsOfTheOriginal(String file, String fixture) {
        Checkpoint converted = Checkpoint.open(ModelFolder.local(FIXTURES.resolve(file)));
        Checkpoint original = Checkpoint.open(TestFolders.fixture(fixture));

        assertThat(converted.tensors()).hasSameSizeAs(original.tensors());
        assertThat(original.tensors()).allSatisfy(expected -> {
            TensorInfo actual = converted.find(expected.name()).orElseThrow();
            assertThat(actual.shape()).isEqualTo(expected.shape());
            assertThat(actual.file()).hasParent(FIXTURES);
            if (expected.shape().size() == 2) { // The converter widens the others.
                try (var left = converted.map(actual);
                        var right = original.map(expected)) {
                    assertThat(left.data().mismatch(right.data())).isEqualTo(-1);
                    assertThat(left.data().isReadOnly()).isTrue();
                }
            }
        });
    }

    @Test
    void sizesOfAllFourteenTypesAccountForTheFile() throws IOException {
        Path file = FIXTURES.resolve("mixed.gguf");
        List<TensorInfo> tensors =
                List.copyOf(Checkpoint.open(ModelFolder.local(file)).tensors());

        assertThat(tensors.stream().map(TensorInfo::type).distinct()).hasSize(14);
        long end = tensors.getFirst().fileOffset();
        for (TensorInfo tensor : tensors) {
            assertThat(tensor.fileOffset()).as(tensor.name()).isEqualTo(end);
            end += tensor.byteSize();
        }
        assertThat(end).isEqualTo(Files.size(file));
    }

    @Test
    void templateAndEndsOfReplyAreThoseOfTheOriginal() throws IOException {
        Files.writeString(folder.resolve("chat_template.jinja"), "of another model in the same folder");
        ModelFolder converted = ModelFolder.local(copy("llama.gguf", "llama.gguf"));
        ModelFolder original = TestFolders.fixture("llama");

        assertThat(render(converted, Map.of())).isEqualTo(render(original, Map.of()));
        assertThat(converted.config().eosTokenIds()).isEqualTo(original.config().eosTokenIds());
        assertThat(render(ModelFolder.local(FIXTURES.resolve("sentencepiece.gguf")), Map.of()))
                .isEqualTo("<s>[Hi]</s>");
    }

    @Test
    void toolsHaveTheirOwnTemplateAndSamplingItsDefaults() {
        ModelFolder model = new TestGguf(2)
                .with("tokenizer.chat_template", "plain")
                .with("tokenizer.chat_template.tool_use", "with tools")
                .with("general.sampling.temp", 0.5f)
                .with("general.sampling.top_k", 20)
                .open(folder);

        assertThat(render(model, Map.of())).isEqualTo("plain");
        assertThat(render(model, Map.of("tools", List.of()))).isEqualTo("with tools");
        assertThat(model.generationConfig().canonicalJson()).isEqualTo("{\"temperature\":0.5,\"top_k\":20.0}");
    }

    @Test
    void unsupportedTemplateSaysHowToReplaceIt() {
        ModelFolder model = new TestGguf(2)
                .with("tokenizer.chat_template", "{% include 'x' %}")
                .open(folder);

        assertThatThrownBy(() -> ChatTemplate.load(model)).hasMessageContainingAll("test.gguf", "--chat-template");
    }

    @Test
    void folderWithOneModelStandsForIt() throws IOException {
        copy("llama.gguf", "tiny-imatrix-BF16.gguf");
        for (String side : List.of("mmproj-tiny-F16.gguf", "imatrix.gguf", "._tiny.gguf", "config.json")) {
            Files.writeString(folder.resolve(side), "not a model");
        }

        assertThat(ModelFolder.local(folder).config().origin()).isEqualTo("tiny-imatrix-BF16.gguf");
    }

    @Test
    void folderWithSeveralListsEachOnce() {
        assertThatThrownBy(() -> ModelFolder.local(FIXTURES))
                .isInstanceOf(ModelFileException.class)
                .hasMessageContaining("give one of the files: gemma4-edge.gguf, gemma4-moe.gguf, gpt-oss.gguf,"
                        + " llama-f16-00001-of-00003.gguf, llama.gguf, mixed.gguf");
    }

    @Test
    void folderWithOnlySideFilesSaysSo() throws IOException {
        Files.writeString(folder.resolve("mmproj-F16.gguf"), "");

        assertThatThrownBy(() -> ModelFolder.local(folder)).hasMessageContaining("only side files, such as mmproj");
    }

    @Test
    void safetensorsWinInAFolderThatHasBoth() throws IOException {
        copy("qwen3-bf16-wide-heads.gguf", "qwen3.gguf");
        copy("../llama/config.json", "config.json");
        copy("../llama/model.safetensors", "model.safetensors");

        assertThat(ModelFolder.local(folder).config().modelType()).isEqualTo("llama");
    }

    @Test
    void fileIsKnownWithoutItsSuffix() throws IOException {
        assertThat(ModelFolder.local(copy("sentencepiece.gguf", "sha256-0123")).isGguf())
                .isTrue();
    }

    @Test
    void missingOrMisnamedSplitIsNamed() throws IOException {
        Path first = copy("llama-f16-00001-of-00003.gguf", "m-00001-of-00003.gguf");
        copy("llama-f16-00003-of-00003.gguf", "m-00003-of-00003.gguf");
        assertThatThrownBy(() -> ModelFolder.local(folder)).hasMessageContaining("m-00002-of-00003.gguf is missing");

        copy("llama-f16-00003-of-00003.gguf", "m-00002-of-00003.gguf");
        assertThatThrownBy(() -> ModelFolder.local(first))
                .hasMessageContaining("m-00002-of-00003.gguf is split 3 of 3");

        Path alone = copy("llama-f16-00001-of-00003.gguf", "alone.gguf");
        assertThatThrownBy(() -> ModelFolder.local(alone)).hasMessageContaining("alone.gguf is split 1 of 3");
    }

    @Test
    void fileIsServedUnderItsBareName() {
        assertThat(ModelFolder.nameOf(FIXTURES + "/mixed.gguf")).isEqualTo("mixed");
        assertThat(ModelFolder.nameOf(FIXTURES + "/llama-f16-00002-of-00003.gguf"))
                .isEqualTo("llama-f16");
        assertThat(ModelFolder.nameOf(FIXTURES.toString())).isEqualTo(FIXTURES.toString());
        assertThat(ModelFolder.nameOf("acme/tiny:Q8_0")).isEqualTo("acme/tiny:Q8_0");
    }

    private Path copy(String fixture, String name) throws IOException {
        return Files.copy(FIXTURES.resolve(fixture), folder.resolve(name));
    }

    private static String render(ModelFolder model, Map<String, Object> variables) {
        return ChatTemplate.load(model)
                .orElseThrow()
                .render(List.of(Map.of("role", "user", "content", "Hi")), true, variables);
    }
}
