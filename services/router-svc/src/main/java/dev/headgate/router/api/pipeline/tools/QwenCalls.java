package dev.headgate.router.api.pipeline.tools;

import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.util.List;

/** A JSON object in {@code <tool_call>} tags for each call. */
record QwenCalls() implements CallSyntax {
    @Override
    public String opener() {
        return "<tool_call>";
    }

    @Override
    public String closer() {
        return "</tool_call>";
    }

    @Override
    public List<ToolCall> read(String block) {
        return JsonCalls.read(block);
    }

    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        int call = grammar.sequence(
                grammar.text(opener() + "\n"),
                JsonCalls.demand(grammar, json, tools, "arguments"),
                grammar.text("\n" + closer()));
        return grammar.sequence(
                call, grammar.repeat(grammar.sequence(grammar.text("\n"), call), 0, several ? Grammar.UNBOUNDED : 0));
    }
}
