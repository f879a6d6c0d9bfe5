package dev.headgate.router.api.pipeline.tools;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.util.List;

/** An answer that is bare JSON. Only the names of the tools tell it from an answer that happens to be JSON. */
record LlamaCalls() implements CallFormat {
    private static final JsonCalls CALLS = new JsonCalls(null);

    @Override
    public boolean isUsedBy(ChatTemplate template) {
        return template.mentions("ipython") && template.mentions("\"parameters\": ");
    }

    @Override
    public String opener() {
        return "{";
    }

    @Override
    public boolean fillsAnswer() {
        return true;
    }

    @Override
    public CallReader.Step read(CallReader reader) {
        return CALLS.afterBrace(reader);
    }

    /** Always one, since Llama's template refuses a history with several calls in one turn. */
    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        return JsonCalls.demand(grammar, json, tools, "parameters");
    }

    /** Any answer that starts like a call has to be one. */
    @Override
    public int orText(GrammarBuilder grammar, int calls) {
        int text = grammar.sequence(
                grammar.oneByte('!', '{' - 1, '{' + 1, 0xff),
                grammar.repeat(grammar.oneByte(0, 0xff), 0, Grammar.UNBOUNDED));
        return grammar.sequence(
                grammar.repeat(grammar.oneByte('\t', '\r', ' ', ' '), 0, Grammar.UNBOUNDED),
                grammar.optional(grammar.choice(calls, text)));
    }
}
