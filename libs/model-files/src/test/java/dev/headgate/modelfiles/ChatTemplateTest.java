package dev.headgate.modelfiles;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ChatTemplateTest {
    private static final String CONFIG = "tokenizer_config.json";
    private static final String OWN_FILE = "chat_template.jinja";
    private static final List<Map<String, Object>> HELLO = List.of(Map.of("role", "user", "content", "Hello"));

    @TempDir
    Path folder;

    @Test
    void rendersTheTemplateInTheTokenizerConfiguration() {
        ChatTemplate template = ChatTemplate.load(TestFolders.fixture("qwen3")).orElseThrow();

        assertThat(template.render(HELLO, true, Map.of()))
                .isEqualTo("<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n");
    }

    @Test
    void baseModelHasNone() {
        assertThat(ChatTemplate.load(TestFolders.with(folder, Map.of(CONFIG, "{\"chat_template\": null}"))))
                .isEmpty();
    }

    @Test
    void ownFileWinsAndSeesSpecialTokensInEitherForm() {
        ChatTemplate template = load(Map.of(
                CONFIG,
                "{\"added_tokens_decoder\": {}, \"chat_template\": \"old\", \"bos_token\": \"<s>\", \"eos_token\": {\"content\": \"</s>\"}}",
                "special_tokens_map.json",
                "{\"bos_token\": \"old\", \"pad_token\": \"<pad>\"}",
                OWN_FILE,
                "{{ bos_token }}{{ eos_token }}{{ pad_token }}{{ unk_token }}{{ tools }}"));

        assertThat(template.render(HELLO, false, Map.of())).isEqualTo("<s></s><pad>None");
    }

    @Test
    void toolsSelectTheToolUseTemplateOfANamedList() {
        ChatTemplate template = load(Map.of(CONFIG, """
            {"chat_template": [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]}"""));

        assertThat(template.render(HELLO, true, Map.of())).isEqualTo("plain");
        assertThat(template.render(HELLO, true, Map.of("tools", List.of()))).isEqualTo("tools");
    }

    @Test
    void olderMapOfSpecialTokensWinsOverAConfigurationOfItsOwnAge() {
        ChatTemplate template = load(Map.of(
                CONFIG,
                "{\"eos_token\": \"old\", \"eot_token\": \"<eot>\", \"extra_special_tokens\": {\"turn\": \"<t>\"}}",
                "special_tokens_map.json",
                "{\"eos_token\": \"</s>\"}",
                OWN_FILE,
                "{{ eos_token }}{{ eot_token }}{{ turn }}"));

        assertThat(template.render(HELLO, false, Map.of())).isEqualTo("</s><eot><t>");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            chat_template.jinja   | plain
            tokenizer_config.json | {"chat_template": "plain"}
            tokenizer_config.json | {"chat_template": {"default": "plain", "tool_use": "old"}}
            """)
    void toolsSelectTheTemplateInTheFolderOfNamedOnes(String file, String content) {
        ChatTemplate template = load(Map.of(
                file, content, "additional_chat_templates/tool_use.jinja", "{{ tools[0].function.name }}<tool_call>"));

        assertThat(template.render(HELLO, true, Map.of())).isEqualTo("plain");
        assertThat(template.showsTools()).isTrue();
        assertThat(template.showsSystem()).isFalse();
        assertThat(template.toolFormat()).contains(ChatTemplate.ToolFormat.QWEN);
    }

    @ParameterizedTest
    @CsvSource({"Hi, 0", "Ho, 1"})
    void templateSavedOnWindowsIsTheSameAndOneThatDiffersIsWarnedOf(String inConfig, int expected) {
        var warnings = new ArrayList<String>();
        ModelFolder model = TestFolders.with(
                folder,
                Map.of(OWN_FILE, "\uFEFFHi\r\nyou\r\n", CONFIG, "{\"chat_template\": \"" + inConfig + "\\nyou\"}"));

        ChatTemplate template =
                ChatTemplate.load(model, Optional.empty(), warnings::add).orElseThrow();

        assertThat(template.render(HELLO, true, Map.of())).isEqualTo("Hi\nyou");
        assertThat(warnings).hasSize(expected).allMatch(warning -> warning.contains("using chat_template.jinja"));
    }

    @Test
    void extraVariablesCannotReplaceTheConversation() {
        ChatTemplate template = load(Map.of(OWN_FILE, "{{ messages[0].content }} {{ depth + 1 }}"));

        assertThat(template.render(HELLO, true, Map.of("messages", List.of(), "depth", 2)))
                .isEqualTo("Hello 3");
    }

    @Test
    void raisedExceptionCarriesTheTemplatesOwnWords() {
        ChatTemplate template = load(Map.of(OWN_FILE, "{{ raise_exception('Roles must alternate') }}"));

        assertThatThrownBy(() -> template.render(HELLO, true, Map.of()))
                .isInstanceOf(TemplateException.class)
                .hasMessage("Roles must alternate");
    }

    @Test
    void unsupportedTemplateStopsLoadingWithFileAndLine() {
        assertThatThrownBy(() -> load(Map.of(OWN_FILE, "\n{% include 'other' %}")))
                .isInstanceOf(ModelFileException.class)
                .hasMessageContainingAll(OWN_FILE, "'include'", "line 2");
    }

    private ChatTemplate load(Map<String, String> files) {
        return ChatTemplate.load(TestFolders.with(folder, files)).orElseThrow();
    }
}
