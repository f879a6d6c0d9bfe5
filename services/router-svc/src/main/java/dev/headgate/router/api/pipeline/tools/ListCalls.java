package dev.headgate.router.api.pipeline.tools;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.util.List;

/** One JSON list of calls in {@code <tool_call>} tags, as SmolLM2 was taught. */
record ListCalls() implements CallFormat {
    private static final String CLOSER = "</tool_call>";
    private static final JsonCalls CALLS = new JsonCalls(CLOSER);

    @Override
    public boolean isUsedBy(ChatTemplate template) {
        return template.mentions(opener() + "[");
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
        int gap = grammar.optional(grammar.oneByte('\n', '\n', ' ', ' '));
        int call = grammar.sequence(gap, JsonCalls.demand(grammar, json, tools, "arguments"));
        return grammar.sequence(
                grammar.text(opener() + "["),
                call,
                grammar.repeat(grammar.sequence(grammar.text(","), call), 0, several ? Grammar.UNBOUNDED : 0),
                gap,
                grammar.text("]" + CLOSER));
    }

    /** An empty list says that no tool fits. A client can do nothing with that, so words have to follow it. */
    @Override
    public int orText(GrammarBuilder grammar, int calls) {
        int noCall = grammar.sequence(
                grammar.text(opener() + "[]" + CLOSER + "\n"),
                grammar.oneByte('!', '<' - 1, '<' + 1, 0xff),
                grammar.without(opener()));
        return CallFormat.super.orText(grammar, grammar.choice(calls, noCall));
    }
}
