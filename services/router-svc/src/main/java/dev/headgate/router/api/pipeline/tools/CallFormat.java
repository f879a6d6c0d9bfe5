package dev.headgate.router.api.pipeline.tools;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.util.List;
import java.util.Map;

/** One family's way of writing calls, which stand in blocks. {@link CallFormats} lists them. */
public interface CallFormat {
    /** Whether the template writes the calls of earlier turns this way. */
    boolean isUsedBy(ChatTemplate template);

    /** What starts a block. Its first character must not recur in it. */
    String opener();

    /** Whether a block can only be the whole answer. */
    default boolean fillsAnswer() {
        return false;
    }

    /** How to read what follows the opener. */
    CallReader.Step read(CallReader reader);

    /** A grammar node for an answer that is one call of these tools or, if {@code several}, more. */
    int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several);

    /** A node for an answer that is any text, but whose calls, if it has any, are {@code calls}. */
    default int orText(GrammarBuilder grammar, int calls) {
        return grammar.sequence(grammar.without(opener()), grammar.optional(calls));
    }

    /** The same for one request, if reading depends on its tools' schemas. */
    default CallFormat forTools(List<Tool> tools) {
        return this;
    }

    /** Whether a reply that starts so can have a call. */
    default boolean canFollow(Thinking thinking) {
        return true;
    }

    /** The turns of a conversation as this family's template needs them. They may be changed. */
    default List<Map<String, Object>> adapt(List<Map<String, Object>> turns) {
        return turns;
    }

    /** What the template is given for the id of an earlier call. */
    default String idInHistory(String id) {
        return id;
    }

    /** The same for the tools that are offered, as lists and maps. */
    default Object adaptTools(Object tools) {
        return tools;
    }
}
