package dev.headgate.router.api.pipeline.tools;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.JsonNodeType;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ReplySplitterTest {
    private static final Thinking MAYBE = new ThinkingTags("<think>", "</think>", ThinkingTags.State.MAYBE);
    private static final Thinking OPEN = new ThinkingTags("<think>", "</think>", ThinkingTags.State.OPEN);
    private static final CallFormat XML = new XmlCalls(Map.of(
            List.of("f", "s"),
            Set.of(JsonNodeType.STRING),
            List.of("f", "o"),
            Set.of(JsonNodeType.STRING, JsonNodeType.NULL),
            List.of("f", "l"),
            Set.of(JsonNodeType.ARRAY)));

    private static final CallFormat QWEN = new QwenCalls();
    private static final CallFormat LLAMA = new LlamaCalls();
    private static final String F = "[f]{\"a\":1.50}";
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

    /** Reasoning in round brackets, and each call's name in square ones. */
    private static String shown(Parts parts) {
        return parts.pieces().stream()
                .map(piece -> switch (piece.kind()) {
                    case REASONING -> "(" + piece.text() + ")";
                    case CALL -> "[" + piece.text() + "]";
                    case CONTENT, ARGUMENTS -> piece.text();
                })
                .collect(Collectors.joining());
    }

    private static ReplySplitter splitter(Thinking thinking, CallFormat format, int most) {
        return thinking.splitter(format == null ? null : new ReplySplitter.Calls(format, Set.of("f"), most));
    }

    record Case(CallFormat format, Thinking thinking, String text, String expected) {
        Case(CallFormat format, String text, String expected) {
            this(format, MAYBE, text, expected);
        }

        static Case text(CallFormat format, String text) {
            return new Case(format, text, text);
        }

        String split(List<String> pieces) {
            ReplySplitter splitter = splitter(thinking, format, 9);
            List<Parts> all =
                    new ArrayList<>(pieces.stream().map(splitter::push).toList());
            all.add(splitter.finish(""));
            return shown(Parts.joined(all.stream()));
        }
    }

    static List<Case> cases() {
        return List.of(
                new Case(null, "<think>\nA < b </thin\n</think>\n\nDone. <think> ", "(A < b </thin)Done. <think> "),
                new Case(null, "<think>cut short </thi", "(cut short </thi)"),
                Case.text(null, " <thing> 😀 " + QWEN_F),
                new Case(
                        QWEN,
                        "<think>\n\n</think>\n\nI will.\n" + QWEN_F + "\n" + QWEN_F + "\nOK",
                        "I will." + F + F + "OK"),
                new Case(QWEN, "<think>" + QWEN_F + "</think>", "(" + QWEN_F + ")"),
                new Case(
                        QWEN,
                        "<tool_call>{\"name\": \"f\", \"arguments\": {\"s\": \"} \\\"\n</tool_call>\\\\\", \"t\": [{}]}}",
                        "[f]{\"s\":\"} \\\"\\n</tool_call>\\\\\",\"t\":[{}]}"),
                new Case(
                        QWEN,
                        "<tool_call>{</tool_call><tool_call>" + QWEN_F,
                        "<tool_call>{</tool_call><tool_call>" + F),
                Case.text(QWEN, "a <<tool_cal \n<tool_call>{\"name\": 3}</tool_call> b"),
                Case.text(QWEN, "\n<tool_call>\n{\"name\": \"f\", \"argu"),
                new Case(
                        CallFormats.BUILT_IN,
                        "<tool_call>[{\"name\": \"f\", \"arguments\": {\"a\": 1.50}},\n{\"name\": \"g\"}]</tool_call>",
                        F + "[g]{}"),
                new Case(CallFormats.BUILT_IN, "<tool_call>[]</tool_call>\nParis.", "Paris."),
                new Case(LLAMA, " {\"name\": \"f\", \"parameters\": {\"a\": 1.50}}; {\"name\": \"f\"}", F + "[f]{}"),
                Case.text(LLAMA, "{\"name\": \"Ada\"}"),
                new Case(
                        XML,
                        OPEN,
                        "Hm.\n</think>\n\nSure.\n\n<tool_call>\n<function=f>\n<parameter=a>\n1.50\n</parameter>\n</function>\n</tool_call>\n<tool_call>\n<function=f>\n<parameter=s>\n12\n\"x\"\n\n</parameter>\n<parameter=o>\n12\n</parameter>\n<parameter=l>\n[1, \"<\"]\n</parameter>\n<parameter=b>\nTrue\n</parameter>\n<parameter=t>\n1 a\n</parameter>\n</function>\n</tool_call>",
                        "(Hm.)Sure.[f]{\"a\":1.50}[f]{\"s\":\"12\\n\\\"x\\\"\\n\",\"o\":\"12\",\"l\":[1,\"<\"],\"b\":true,\"t\":\"1 a\"}"),
                new Case(
                        XML,
                        "<tool_call>\n<function=f>\n<parameter=o>\nNone\n</parameter>\n</function>\n</tool_call>",
                        "[f]{\"o\":null}"),
                new Case(
                        new GemmaCalls(),
                        new ThinkingTags("<|channel>thought", "<channel|>", ThinkingTags.State.MAYBE),
                        "<|channel>thought\nHm.\n<channel|><|tool_call>call:f{a:1.50}<tool_call|><|tool_call>call:g{l:[{k:<|\"|>a,\"}<<|\"|>},true],<|\"|>a b<|\"|>:{}}<tool_call|>",
                        "(Hm.)[f]{\"a\":1.50}[g]{\"l\":[{\"k\":\"a,\\\"}<\"},true],\"a b\":{}}"),
                new Case(
                        new MistralCalls(MistralCalls.Style.NAMED),
                        new ThinkingTags("[THINK]", "[/THINK]", ThinkingTags.State.MAYBE),
                        "[THINK]Hm.[/THINK]So [1][TOOL_CALLS]f[ARGS]{\"a\": 1.50}[TOOL_CALLS]g[CALL_ID]abc123XYZ[ARGS]{\"o\": {}}",
                        "(Hm.)So [1][f]{\"a\":1.50}[g]{\"o\":{}}"),
                new Case(
                        new MistralCalls(MistralCalls.Style.LIST),
                        "[TOOL_CALLS] [{\"name\": \"f\", \"arguments\": {\"a\": 1.50}}, {\"name\": \"g\", \"arguments\": {}}]",
                        "[f]{\"a\":1.50}[g]{}"),
                new Case(
                        null,
                        new Channels(),
                        "<|channel|>analysis<|message|>Hm <|x.<|end|><|start|>assistant<|channel|>final<|message|>Go to=it.",
                        "(Hm <|x.)Go to=it."),
                new Case(
                        new HarmonyCalls(),
                        new Channels(),
                        "<|channel|>commentary<|message|>Wait.<|end|><|start|>assistant<|channel|>commentary to=functions.f <|constrain|>json<|message|>{\"a\": 1.50}",
                        "Wait.[f]{\"a\":1.50}"),
                new Case(
                        new HarmonyCalls(),
                        new Channels(),
                        " to=functions.f<|channel|>commentary json<|message|>{\"a\": 1.50}",
                        "[f]{\"a\":1.50}"),
                new Case(new HarmonyCalls(), new Channels(), "today is fine", "today is fine"),
                Case.text(LLAMA, "Try {\"name\": \"f\", \"parameters\": {}} "),
                new Case(new DeepseekCalls(), OPEN, DEEPSEEK, "(Why.)Sure." + F + "[g]{\"s\":\" \\\"x\\\" <\\n\"}"));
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
        ReplySplitter splitter = splitter(MAYBE, QWEN, 1);

        assertThat(splitter.push("Hello, <b>").content()).isEqualTo("Hello, <b>");
        assertThat(shown(splitter.push(QWEN_F + QWEN_F))).isEqualTo(F);
    }

    @Test
    void aNameAndThenItsArgumentsArePassedOnAsTheyCome() {
        ReplySplitter splitter = splitter(ThinkingTags.NONE, QWEN, 1);

        assertThat(shown(splitter.push("<tool_call>\n{\"name\": \"f\", \"arguments\":")))
                .isEqualTo("[f]");
        assertThat(shown(splitter.push(" {\"text\": \"Once upon"))).isEqualTo("{\"text\":\"Once upon");
        assertThat(splitter.isInsideCall()).isTrue();
        assertThat(shown(splitter.push("\"}}"))).isEqualTo("\"}");
        assertThat(splitter.isInsideCall()).isFalse();
    }
}
