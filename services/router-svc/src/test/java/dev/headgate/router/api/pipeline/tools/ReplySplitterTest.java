package dev.headgate.router.api.pipeline.tools;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.headgate.modelfiles.ChatTemplate.ToolFormat;
import dev.headgate.router.api.pipeline.tools.ReplySplitter.Parts;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ReplySplitterTest {
    private static final List<Tool> TOOLS = List.of(new Tool("f", JsonNodeFactory.instance.objectNode(), false));
    private static final ToolCall F = new ToolCall("f", "{\"a\":1.50}");
    private static final String QWEN_F = "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": 1.50}}\n</tool_call>";
    private static final String DEEPSEEK = """
            Why.</think>Sure.

            <｜DSML｜tool_calls>
            <｜DSML｜invoke name="f">
            <｜DSML｜parameter name="a" string="false">1.50</｜DSML｜parameter>
            </｜DSML｜invoke>
            <｜DSML｜invoke name="g">
            <｜DSML｜parameter name="s" string="true"> "x" <
            </｜DSML｜parameter>
            </｜DSML｜invoke>
            </｜DSML｜tool_calls>""";

    record Case(ToolFormat format, Thinking thinking, String text, Parts expected) {
        Case(ToolFormat format, String text, String reasoning, String content, ToolCall... calls) {
            this(format, Thinking.MAYBE, text, new Parts(reasoning, content, List.of(calls)));
        }

        static Case text(ToolFormat format, String text) {
            return new Case(format, text, "", text);
        }

        Parts split(List<String> pieces) {
            var splitter = new ReplySplitter(thinking, format == null ? null : CallSyntax.of(format, TOOLS), 9);
            List<Parts> all =
                    new ArrayList<>(pieces.stream().map(splitter::push).toList());
            all.add(splitter.finish(""));
            return new Parts(
                    all.stream().map(Parts::reasoning).collect(Collectors.joining()),
                    all.stream().map(Parts::content).collect(Collectors.joining()),
                    all.stream().flatMap(parts -> parts.calls().stream()).toList());
        }
    }

    static List<Case> cases() {
        return List.of(
                new Case(null, "<think>\nA < b </thin\n</think>\n\nDone. <think> ", "A < b </thin", "Done. <think> "),
                new Case(null, "<think>cut short </thi", "cut short </thi", ""),
                Case.text(null, " <thing> 😀 " + QWEN_F),
                new Case(
                        ToolFormat.QWEN,
                        "<think>\n\n</think>\n\nI will.\n" + QWEN_F + "\n" + QWEN_F + "\nOK",
                        "",
                        "I will.OK",
                        F,
                        F),
                new Case(ToolFormat.QWEN, "<think>" + QWEN_F + "</think>", QWEN_F, ""),
                new Case(
                        ToolFormat.QWEN,
                        "<tool_call>{\"name\": \"f\", \"arguments\": {\"s\": \"</tool_call>\"}}",
                        "",
                        "",
                        new ToolCall("f", "{\"s\":\"</tool_call>\"}")),
                new Case(ToolFormat.QWEN, "<tool_call>{</tool_call>" + QWEN_F, "", "<tool_call>{</tool_call>", F),
                Case.text(ToolFormat.QWEN, "a <<tool_cal \n<tool_call>{\"name\": 3}</tool_call> b"),
                Case.text(ToolFormat.QWEN, "\n<tool_call>\n{\"name\": \"f\", \"argu"),
                new Case(
                        ToolFormat.LLAMA,
                        " {\"name\": \"f\", \"parameters\": {\"a\": 1.50}}; {\"name\": \"f\"}",
                        "",
                        "",
                        F,
                        new ToolCall("f", "{}")),
                Case.text(ToolFormat.LLAMA, "{\"name\": \"Ada\"}"),
                Case.text(ToolFormat.LLAMA, "Try {\"name\": \"f\", \"parameters\": {}} "),
                new Case(
                        ToolFormat.DEEPSEEK,
                        Thinking.OPEN,
                        DEEPSEEK,
                        new Parts("Why.", "Sure.", List.of(F, new ToolCall("g", "{\"s\":\" \\\"x\\\" <\\n\"}")))));
    }

    @ParameterizedTest
    @MethodSource("cases")
    void noCutChangesTheResult(Case given) {
        String text = given.text();
        for (int cut = 0; cut <= text.length(); cut++) {
            assertThat(given.split(List.of(text.substring(0, cut), text.substring(cut))))
                    .isEqualTo(given.expected());
            String shorter = text.substring(0, cut);
            assertThat(given.split(shorter.chars()
                            .mapToObj(unit -> String.valueOf((char) unit))
                            .toList()))
                    .isEqualTo(given.split(List.of(shorter)));
        }
    }

    @Test
    void ordinaryTextIsNotHeldBack() {
        var splitter = new ReplySplitter(Thinking.MAYBE, CallSyntax.of(ToolFormat.QWEN, TOOLS), 1);

        assertThat(splitter.push("Hello, <b>").content()).isEqualTo("Hello, <b>");
        assertThat(splitter.push(QWEN_F + QWEN_F).calls()).containsExactly(F);
    }
}
