package dev.headgate.modelfiles;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ModelConfigTest {
    @TempDir
    Path folder;

    @Test
    void readsTypedValuesAndSections() {
        ModelConfig config = TestFolders.fixture("llama").config();

        assertThat(config.modelType()).isEqualTo("llama");
        assertThat(config.vocabSize()).isEqualTo(512);
        assertThat(config.contextLength()).isEqualTo(16384);
        assertThat(config.flag("tie_word_embeddings", false)).isTrue();
        assertThat(config.texts("architectures")).containsExactly("LlamaForCausalLM");
        assertThat(config.section("rope_scaling").orElseThrow().number("factor"))
                .isEqualTo(8.0);
    }

    @Test
    void nullCountsAsAbsent() {
        ModelConfig config = config("{\"key\": null}");

        assertThat(config.has("key")).isFalse();
        assertThat(config.positiveInt("key", 3)).isEqualTo(3);
        assertThat(config.number("key", 0.5)).isEqualTo(0.5);
        assertThat(config.text("key", "none")).isEqualTo("none");
        assertThat(config.texts("key")).isEmpty();
        assertThat(config.section("key")).isEmpty();
        assertThatThrownBy(() -> config.number("key")).hasMessageContaining("has no \"key\"");
    }

    @ParameterizedTest
    @ValueSource(strings = {"0", "-1", "1.5", "\"8\"", "4294967297", "[8]", "Infinity"})
    void wrongValueNamesItsWholeKeyEvenWithAFallback(String value) {
        ModelConfig rope = config("{\"rope\": {\"length\": " + value + "}}")
                .section("rope")
                .orElseThrow();

        assertThatThrownBy(() -> rope.positiveInt("length", 1))
                .isInstanceOf(ModelFileException.class)
                .hasMessageContaining("config.json: \"rope.length\" must be a positive integer");
    }

    @Test
    void endOfSequenceIdsAreTheUnionOfBothFiles() {
        var files =
                Map.of("config.json", "{\"eos_token_id\": [7, 2]}", "generation_config.json", "{\"eos_token_id\": 2}");

        assertThat(TestFolders.with(folder, files).config().eosTokenIds()).containsExactly(2, 7);
    }

    @Test
    void canonicalJsonIgnoresOrderAndSpacing() {
        assertThat(config("{\"b\": {\"y\": 1, \"x\": [2, 1]},\n \"a\": 1e-05}").canonicalJson())
                .isEqualTo("{\"a\":1.0E-5,\"b\":{\"x\":[2,1],\"y\":1}}");
    }

    @Test
    void brokenJsonIsReportedOnOneLineWithItsPosition() {
        assertThatThrownBy(() -> config("{\n\"a\": }"))
                .isInstanceOf(ModelFileException.class)
                .hasMessageContaining("config.json is damaged: invalid JSON at line 2")
                .hasMessageNotContaining("\n");
    }

    @Test
    void byteOrderMarkChangesNothing() {
        assertThat(config("\uFEFF{\r\n\"a\": 1}").canonicalJson()).isEqualTo("{\"a\":1}");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {"rope_theta": 1, "rope_parameters": {"rope_theta": 2}}                                  | rope_parameters.rope_theta is 2, but rope_theta is 1; using 2
            {"rope_theta": 1, "rope_scaling": {"type": "yarn"}, "rope_parameters": {"rope_theta": 2}} | rope_theta is 1, but rope_parameters.rope_theta is 2; using 1
            {"rope_scaling": {"type": "yarn"}, "rope_parameters": {"rope_type": "linear"}}           | different scalings; using rope_scaling
            {"rope_scaling": {"type": "yarn", "rope_type": "linear"}}                                | using "linear"
            {"rope_scaling": {"factor": 4}}                                                          | the factor is ignored
            {"rope_scaling": {"type": "yarn", "attn_factor": 0.88}}                                  | attn_factor is ignored
            {"rope_scaling": {"type": "yarn"}, "rope_scaling": null}                                 | Duplicate field 'rope_scaling' at line 1
            {"original_max_position_embeddings": 8, "rope_scaling": {"type": "yarn", "original_max_position_embeddings": 4}} | using 8
            """)
    void keysThatConflictAreWarnedOf(String json, String warning) {
        assertThat(TestFolders.with(folder, Map.of("config.json", json)).warnings())
                .singleElement()
                .asString()
                .contains("config.json", warning);
    }

    /** A fingerprint covers this text, so a change would discard such a model's cached KV. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "{'rope_scaling':null,'rope_theta':5}",
                "{'rope_parameters':{'rope_theta':5,'rope_type':'default'}}",
                "{'rope_parameters':{'rope_theta':5},'rope_scaling':{'type':'yarn'},'rope_theta':5}",
                "{'rope_parameters':{'rope_theta':10000.0},'rope_scaling':{'type':'yarn'}}",
                "{'max_position_embeddings':8,'original_max_position_embeddings':8,'rope_scaling':{'type':'yarn'}}",
                "{'model_type':'deepseek_v4','rope_parameters':{'rope_theta':5},'rope_scaling':{'type':'yarn'}}"
            })
    void configThatSaysEachThingOnceIsKeptAsItIs(String quoted) {
        String json = quoted.replace('\'', '"');
        ModelFolder model = TestFolders.with(folder, Map.of("config.json", json));

        assertThat(model.config().canonicalJson()).isEqualTo(json);
        assertThat(model.warnings()).isEmpty();
    }

    @Test
    void baseThatIsTakenFromTheOtherSectionIsPartOfTheFingerprint() {
        String keys = "{\"rope_parameters\":{\"rope_theta\":5},\"rope_scaling\":{\"type\":\"yarn\"}";

        assertThat(config(keys + "}").canonicalJson()).isEqualTo(keys + ",\"rope_theta\":5}");
    }

    private ModelConfig config(String json) {
        return TestFolders.with(folder, Map.of("config.json", json)).config();
    }
}
