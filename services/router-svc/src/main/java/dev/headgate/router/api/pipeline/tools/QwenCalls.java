package dev.headgate.router.api.pipeline.tools;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.util.List;

/** A JSON object in {@code <tool_call>} tags for each call. */
record QwenCalls() implements CallFormat {
    private static final String CLOSER = "</tool_call>";
    private static final JsonCalls CALLS = new JsonCalls(CLOSER);

    @Override
    public boolean isUsedBy(ChatTemplate template) {
        return template.mentions(opener()) && !template.mentions("<function=") && !template.mentions("<arg_key>");
    }

    @Override
    public String opener() {
        return "<tool_call>";
    }

    @Override
    public CallReader.Step read(CallReader reader) {
        return CALLS.beforeCall(reader);
    }

    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        int call = grammar.sequence(
                grammar.text(opener() + "\n"),
                JsonCalls.demand(grammar, json, tools, "arguments"),
                grammar.text("\n" + CLOSER));
        return grammar.sequence(
                call, grammar.repeat(grammar.sequence(grammar.text("\n"), call), 0, several ? Grammar.UNBOUNDED : 0));
    }
}
