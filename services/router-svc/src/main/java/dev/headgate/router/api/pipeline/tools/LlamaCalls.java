package dev.headgate.router.api.pipeline.tools;

import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.util.List;
import java.util.Set;

/** An answer that is bare JSON. Only the names of the tools tell it from an answer that happens to be JSON. */
record LlamaCalls(Set<String> names) implements CallSyntax {
    @Override
    public String opener() {
        return "{";
    }

    @Override
    public String closer() {
        return "";
    }

    @Override
    public List<ToolCall> read(String block) {
        List<ToolCall> calls = JsonCalls.read(opener() + block);
        return calls.stream().allMatch(call -> names.contains(call.name())) ? calls : List.of();
    }

    /** Always one, since Llama's template refuses a history with several calls in one turn. */
    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        return JsonCalls.demand(grammar, json, tools, "parameters");
    }
}
