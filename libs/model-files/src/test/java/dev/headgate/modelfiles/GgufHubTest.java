package dev.headgate.modelfiles;

import static dev.headgate.modelfiles.ModelFolder.Contents.WITHOUT_WEIGHTS;
import static dev.headgate.modelfiles.ModelFolder.Contents.WITH_WEIGHTS;
import static dev.headgate.modelfiles.TestGguf.FIXTURES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.modelfiles.hub.MockHub;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class GgufHubTest {
    private static final PrintStream SILENT = new PrintStream(OutputStream.nullOutputStream());

    @AutoClose
    final MockHub hub = new MockHub();

    @TempDir
    Path home;

    private Map<String, String> environment;
    private int published;

    @BeforeEach
    void publish() throws IOException {
        environment = hub.environment(home);
        for (String name : List.of("mmproj-Q4_K_M", "tiny-BF16", "tiny-IQ4_XS", "tiny-Q4_K_M", "tiny.Q8_0")) {
            put(name + ".gguf", "sentencepiece.gguf");
        }
        for (int split = 1; split <= 3; split++) {
            String ending = "-0000" + split + "-of-00003.gguf";
            put("wide/tiny-F16" + ending, "llama-f16" + ending);
        }
        put("config.json", "../llama/config.json");
        put("tokenizer.json", "../llama/tokenizer.json");
    }

    @Test
    void tagDownloadsOnlyItsFileAndThenNeedsNoNetwork() {
        assertThat(resolve(":q8_0").config().origin()).isEqualTo("tiny.Q8_0.gguf");
        assertThat(hub.downloads()).containsExactly("tiny.Q8_0.gguf");

        hub.requests().clear();
        assertThat(resolve(":Q8_0").config().origin()).isEqualTo("tiny.Q8_0.gguf");
        assertThat(hub.requests()).isEmpty();
    }

    @Test
    void splitsInAFolderAllComeAndCountAsOneDownload() {
        var shares = new ArrayList<Double>();
        ModelFolder model = ModelFolder.resolve(MockHub.MODEL + ":F16", WITH_WEIGHTS, environment, SILENT, shares::add);

        assertThat(hub.downloads()).hasSize(3).allMatch(name -> name.startsWith("tiny-F16-"));
        assertThat(Checkpoint.open(model).tensors().stream()
                        .map(TensorInfo::file)
                        .distinct())
                .hasSize(3);
        assertThat(shares).isSorted().startsWith(0.0).endsWith(1.0);
    }

    @Test
    void splitThatLeftTheCacheComesAgainAlone() throws IOException {
        Files.delete(
                resolve(":F16").path().resolve("tiny-F16-00001-of-00003.gguf").toRealPath());
        hub.requests().clear();

        assertThat(resolve(":F16").isGguf()).isTrue();
        assertThat(hub.downloads()).containsExactly("tiny-F16-00001-of-00003.gguf");
    }

    @Test
    void repositoryOfOnlyGgufHasADefaultWhateverElseIsCached() {
        resolve(":Q8_0");

        assertThat(resolve("").config().origin()).isEqualTo("tiny-Q4_K_M.gguf");
        assertThat(hub.downloads()).containsExactly("tiny.Q8_0.gguf", "tiny-Q4_K_M.gguf");
        hub.requests().clear();
        assertThat(resolve("").config().origin()).isEqualTo("tiny-Q4_K_M.gguf");
        assertThat(hub.requests()).isEmpty();
    }

    @Test
    void repositoryWithSafetensorsGivesThoseUnlessATagIsGiven() throws IOException {
        put("model.safetensors", "../llama/model.safetensors");

        assertThat(resolve(":Q4_K_M").isGguf()).isTrue();
        assertThat(resolve("").isGguf()).isFalse();
        assertThat(resolve("").isGguf()).isFalse();
        assertThat(hub.downloads())
                .containsExactlyInAnyOrder("tiny-Q4_K_M.gguf", "config.json", "tokenizer.json", "model.safetensors");
    }

    @Test
    void offlineModeUsesWhatIsCachedAndNamesWhatIsNot() {
        resolve(":IQ4_XS");
        hub.requests().clear();
        environment.put("HF_HUB_OFFLINE", "1");

        assertThat(resolve(":IQ4_XS").config().origin()).isEqualTo("tiny-IQ4_XS.gguf");
        assertThat(resolve("").config().origin()).isEqualTo("tiny-IQ4_XS.gguf");
        assertThatThrownBy(() -> resolve(":Q8_0")).hasMessageContainingAll("Q8_0 files of acme/tiny", "HF_HUB_OFFLINE");
        assertThat(hub.requests()).isEmpty();
    }

    @Test
    void unknownTagListsThoseThereAre() throws IOException {
        put("../outside-Q4.gguf", "sentencepiece.gguf");

        assertThatThrownBy(() -> resolve(":Q4"))
                .isInstanceOf(ModelFileException.class)
                .hasMessage("acme/tiny has no GGUF with the tag Q4; it has BF16, IQ4_XS, Q4_K_M, Q8_0, F16");
        assertThat(hub.downloads()).isEmpty();
    }

    @Test
    void repositoryThatLacksASplitFailsBeforeAnyDownload() throws IOException {
        put("tiny-Q6_K-00001-of-00002.gguf", "sentencepiece.gguf");

        assertThatThrownBy(() -> resolve(":Q6_K"))
                .hasMessageContaining("lacks the split tiny-Q6_K-00002-of-00002.gguf");
        assertThat(hub.downloads()).isEmpty();
    }

    @Test
    void servicesStartingTogetherShareOneDownload() throws Exception {
        Callable<String> service = () -> resolve("").config().origin();
        try (var threads = Executors.newCachedThreadPool()) {
            for (var result : threads.invokeAll(Collections.nCopies(3, service))) {
                assertThat(result.get()).isEqualTo("tiny-Q4_K_M.gguf");
            }
        }
        assertThat(hub.downloads()).containsExactly("tiny-Q4_K_M.gguf");
    }

    @Test
    void callerWithoutWeightsReadsOnlyTheHeaderAndCachesNothing(@TempDir Path folder) throws IOException {
        // The header spans two requests, and the RoPE divisors lie far behind it.
        int farOffset = 40 << 20;
        new TestGguf(2)
                .with("general.description", "x".repeat(5 << 20))
                .with("tokenizer.chat_template", "from the hub")
                .tensor("rope_freqs.weight", TestGguf.F32, farOffset, 2)
                .dataBytes(farOffset + 8)
                .filledWith(0x40)
                .open(folder);
        hub.put("large-Q5_K_M.gguf", Files.readAllBytes(folder.resolve("test.gguf")));

        ModelFolder model = ModelFolder.resolve(MockHub.MODEL + ":Q5_K_M", WITHOUT_WEIGHTS, environment, SILENT);

        assertThat(model.config().canonicalJson())
                .isEqualTo(ModelFolder.local(folder).config().canonicalJson());
        assertThat(ChatTemplate.load(model).orElseThrow().render(List.of(), true, Map.of()))
                .isEqualTo("from the hub");
        assertThat(Checkpoint.open(model).tensors()).hasSize(1);
        assertThat(hub.requests())
                .filteredOn(request -> request.path().contains("/resolve/"))
                .extracting(MockHub.Request::range)
                .containsExactly(null, "bytes=" + (4 << 20) + "-", "bytes=" + (44 << 20) + "-");
        assertThat(home.resolve("hub/models--acme--tiny/blobs")).doesNotExist();
    }

    @Test
    void headersOfTheDefaultAndOfSplitsDescribeWhatIsLaterDownloaded() {
        for (String tag : List.of("", ":F16")) {
            ModelFolder early = ModelFolder.resolve(MockHub.MODEL + tag, WITHOUT_WEIGHTS, environment, SILENT);
            ModelFolder whole = resolve(tag);

            assertThat(early.config().canonicalJson()).isEqualTo(whole.config().canonicalJson());
            assertThat(Checkpoint.open(early).tensors())
                    .hasSameSizeAs(Checkpoint.open(whole).tensors());
            assertThat(Tokenizer.textOfTokens(early).toArray())
                    .isEqualTo(Tokenizer.textOfTokens(whole).toArray());
            assertThat(ModelFolder.resolve(MockHub.MODEL + tag, WITHOUT_WEIGHTS, environment, SILENT)
                            .path())
                    .isEqualTo(whole.path());
        }
    }

    @Test
    void missingFileIsNotLookedUpOnTheHub() {
        assertThatThrownBy(() -> ModelFolder.resolve("models/absent.gguf", WITH_WEIGHTS, environment, SILENT))
                .hasMessageContainingAll("the model file", "absent.gguf does not exist");
        assertThat(hub.requests()).isEmpty();
    }

    private ModelFolder resolve(String tag) {
        return ModelFolder.resolve(MockHub.MODEL + tag, WITH_WEIGHTS, environment, SILENT);
    }

    private void put(String name, String fixture) throws IOException {
        byte[] content = Files.readAllBytes(FIXTURES.resolve(fixture));
        published++;
        // Equal files would share one blob in the cache, and so one download.
        hub.put(name, name.endsWith(".gguf") ? Arrays.copyOf(content, content.length + published) : content);
    }
}
