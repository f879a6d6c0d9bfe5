package dev.headgate.router.api.pipeline.tools;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.protocol.cache.Sha256;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Pattern;

/** Mistral's calls, which follow {@code [TOOL_CALLS]} and last until the reply ends. */
record MistralCalls(Style style) implements CallFormat {
    enum Style {
        /** {@code name[ARGS]} and the arguments, for each call. */
        NAMED,
        /** The same with {@code [CALL_ID]} and an id after the name. */
        NAMED_WITH_ID,
        /** One JSON list. */
        LIST
    }

    private static final int ID_CHARS = 9;
    private static final Pattern HEAD = Pattern.compile("\\s*+([^\\s\\[]++)(?:\\[CALL_ID][^\\[]*+)?\\[ARGS]");
    private static final JsonCalls LISTED = new JsonCalls("</s>");

    @Override
    public boolean isUsedBy(ChatTemplate template) {
        return template.mentions(opener())
                && switch (style) {
                    case NAMED_WITH_ID -> template.mentions("[CALL_ID]");
                    case NAMED -> template.mentions("[ARGS]");
                    case LIST -> true;
                };
    }

    @Override
    public String opener() {
        return "[TOOL_CALLS]";
    }

    @Override
    public CallReader.Step read(CallReader reader) {
        return style == Style.LIST
                ? LISTED.beforeCall(reader)
                : reader.expect(
                        new CallReader.Markup(HEAD, head -> reader.call(head.group(1), () -> CallReader.ENDED)));
    }

    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        int more = several ? Grammar.UNBOUNDED : 0;
        if (style == Style.LIST) {
            int call = JsonCalls.demand(grammar, json, tools, "arguments");
            return grammar.sequence(
                    grammar.text(opener()),
                    grammar.optional(grammar.text(" ")),
                    grammar.text("["),
                    call,
                    grammar.repeat(grammar.sequence(grammar.text(", "), call), 0, more),
                    grammar.text("]"));
        }
        int id = style == Style.NAMED
                ? grammar.sequence()
                : grammar.optional(grammar.sequence(
                        grammar.text("[CALL_ID]"),
                        grammar.repeat(grammar.oneByte('0', '9', 'A', 'Z', 'a', 'z'), ID_CHARS, ID_CHARS)));
        int call = grammar.choice(tools.stream()
                .mapToInt(tool -> grammar.sequence(
                        grammar.text(opener() + tool.name()), id, grammar.text("[ARGS]"), tool.arguments(json))));
        return grammar.sequence(call, grammar.repeat(call, 0, more));
    }

    /** The templates refuse any id but one of nine letters and digits. */
    @Override
    public String idInHistory(String id) {
        return HexFormat.of()
                .formatHex(Sha256.newDigest().digest(id.getBytes(StandardCharsets.UTF_8)))
                .substring(0, ID_CHARS);
    }
}
