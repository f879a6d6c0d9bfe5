package dev.headgate.router.api.pipeline.tools;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import dev.headgate.router.api.pipeline.schema.RawStrings;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/** Gemma 4's calls, whose arguments are JSON with bare names and raw strings. */
record GemmaCalls() implements CallFormat {
    private static final String QUOTE = "<|\"|>";
    private static final String CLOSER = "<tool_call|>";
    private static final Pattern HEAD = Pattern.compile("\\s*+call:([^\\s{]++)\\{");
    private static final Pattern QUOTE_GOES_ON = Pattern.compile(Pattern.quote(QUOTE.substring(1)));
    private static final Pattern CLOSES = Pattern.compile("\\s*+" + Pattern.quote(CLOSER));

    @Override
    public boolean isUsedBy(ChatTemplate template) {
        return template.mentions(opener());
    }

    @Override
    public String opener() {
        return "<|tool_call>";
    }

    @Override
    public CallReader.Step read(CallReader reader) {
        return reader.expect(new CallReader.Markup(HEAD, head -> {
            reader.beginCall(head.group(1));
            return CallReader.startingWith('{', structure(reader, new ArrayDeque<>(), false));
        }));
    }

    /** @param open the brackets that have not been closed, the latest first */
    private static CallReader.Step structure(CallReader reader, Deque<Character> open, boolean atName) {
        Supplier<CallReader.Step> value = () -> structure(reader, open, false);
        return next -> {
            if (Character.isWhitespace(next)) {
                return null;
            }
            if (next == QUOTE.charAt(0)) {
                return reader.expect(new CallReader.Markup(QUOTE_GOES_ON, _ -> reader.text(QUOTE, value)));
            }
            if (atName && next != '}') {
                return CallReader.startingWith(next, reader.text(":", () -> CallReader.startingWith(':', value.get())));
            }
            reader.arguments(String.valueOf(next));
            if (next == '{' || next == '[') {
                open.push(next);
            } else if (next == '}' || next == ']') {
                open.pop();
            }
            if (open.isEmpty()) {
                reader.endCall();
                return reader.expect(new CallReader.Markup(CLOSES, _ -> CallReader.ENDED));
            }
            return structure(reader, open, (next == '{' || next == ',') && open.getFirst() == '{');
        };
    }

    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        var notation = new JsonGrammar(grammar, new RawStrings(QUOTE, QUOTE));
        int call = grammar.choice(tools.stream()
                .mapToInt(tool -> grammar.sequence(
                        grammar.text(opener() + "call:" + tool.name()),
                        tool.arguments(notation),
                        grammar.text(CLOSER))));
        return grammar.repeat(call, 1, several ? Grammar.UNBOUNDED : 1);
    }

    /** The template puts a message's text after its calls' results, and then ends the turn that the model is to go on with. */
    @Override
    public List<Map<String, Object>> adapt(List<Map<String, Object>> turns) {
        turns.reversed().stream()
                .takeWhile(turn -> !"user".equals(turn.get("role")))
                .filter(turn -> turn.containsKey("tool_calls"))
                .forEach(turn -> turn.put(
                        "reasoning_content",
                        (turn.getOrDefault("reasoning_content", "") + "\n\n" + turn.put("content", "")).strip()));
        return turns;
    }
}
