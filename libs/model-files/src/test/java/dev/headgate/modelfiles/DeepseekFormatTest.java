package dev.headgate.modelfiles;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DeepseekFormatTest {
    private static final String BEGIN = "<｜begin▁of▁sentence｜>";
    private static final String END = "<｜end▁of▁sentence｜>";
    private static final List<Map<String, Object>> TWO_TURNS = List.of(
            message("system", "Be brief."),
            message("user", "Hello"),
            Map.of("role", "assistant", "content", "Hi.", "reasoning_content", "A greeting."),
            message("user", " {{ 1 + 1 }}\n"));

    private final ChatTemplate template =
            ChatTemplate.load(TestFolders.fixture("deepseek-v4-flash")).orElseThrow();

    @Test
    void everyUserTurnClosesTheReasoning() {
        assertThat(template.render(TWO_TURNS, true, Map.of()))
                .isEqualTo(BEGIN + "Be brief.<｜User｜>Hello<｜Assistant｜></think>Hi." + END
                        + "<｜User｜> {{ 1 + 1 }}\n<｜Assistant｜></think>");
    }

    @ParameterizedTest
    @ValueSource(strings = {"thinking", "enable_thinking"})
    void thinkingOpensOnlyTheLastTurn(String variable) {
        assertThat(template.render(TWO_TURNS, true, Map.of(variable, true)))
                .isEqualTo(BEGIN + "Be brief.<｜User｜>Hello<｜Assistant｜></think>Hi." + END
                        + "<｜User｜> {{ 1 + 1 }}\n<｜Assistant｜><think>");
        assertThat(template.render(TWO_TURNS.subList(1, 3), false, Map.of(variable, true)))
                .isEqualTo(BEGIN + "<｜User｜>Hello<｜Assistant｜><think>A greeting.</think>Hi." + END);
    }

    @Test
    void consecutiveUserMessagesAreOneTurn() {
        assertThat(template.render(List.of(message("user", "One"), message("user", "Two")), true, Map.of()))
                .isEqualTo(BEGIN + "<｜User｜>One\n\nTwo<｜Assistant｜></think>");
    }

    @Test
    void aSystemMessageAtTheEndStillAsksForAnAnswer() {
        assertThat(template.render(List.of(message("user", "One"), message("system", "Be brief.")), true, Map.of()))
                .isEqualTo(BEGIN + "<｜User｜>OneBe brief.<｜Assistant｜></think>");
    }

    @Test
    void toolsFollowTheSystemTextAndTheirResultsAreAUserTurn() {
        Map<String, Object> call =
                Map.of("function", Map.of("name", "f", "arguments", new TreeMap<>(Map.of("n", List.of(1), "s", "x"))));
        List<Map<String, Object>> messages = List.of(
                message("system", "Be brief."),
                message("user", "Go"),
                Map.of("role", "assistant", "content", "", "reasoning_content", "Why.", "tool_calls", List.of(call)),
                message("tool", "1"),
                message("tool", "2"));

        assertThat(template.render(
                        messages,
                        true,
                        Map.of("thinking", true, "tools", List.of(Map.of("function", Map.of("name", "f"))))))
                .startsWith(BEGIN + "Be brief.\n\n## Tools\n\nYou have access")
                .contains("### Available Tool Schemas\n\n{\"name\": \"f\"}\n\nYou MUST")
                .endsWith("""
                        tool calls.
                        <｜User｜>Go<｜Assistant｜><think>Why.</think>

                        <｜DSML｜tool_calls>
                        <｜DSML｜invoke name="f">
                        <｜DSML｜parameter name="n" string="false">[1]</｜DSML｜parameter>
                        <｜DSML｜parameter name="s" string="true">x</｜DSML｜parameter>
                        </｜DSML｜invoke>
                        </｜DSML｜tool_calls><｜end▁of▁sentence｜><｜User｜><tool_result>1</tool_result>

                        <tool_result>2</tool_result><｜Assistant｜><think>""");
        assertThat(template.showsTools()).isTrue();
        assertThat(template.toolFormat()).contains(ChatTemplate.ToolFormat.DEEPSEEK);
    }

    @Test
    void aTemplateInTheFolderWins() {
        assertThat(ChatTemplate.load(TestFolders.fixture("deepseek-v4"))
                        .orElseThrow()
                        .render(TWO_TURNS, true, Map.of()))
                .startsWith("<|im_start|>");
    }

    private static Map<String, Object> message(String role, String content) {
        return Map.of("role", role, "content", content);
    }
}
