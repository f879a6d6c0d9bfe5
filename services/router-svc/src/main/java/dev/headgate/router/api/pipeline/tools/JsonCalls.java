package dev.headgate.router.api.pipeline.tools;

import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Calls that are JSON objects of a name and arguments, alone or in a list. */
final class JsonCalls {
    /** From after the opening brace. */
    private static final Pattern HEAD = Pattern.compile(
            "\\s*+\"name\"\\s*+:\\s*+\"([^\"\\\\]++)\"\\s*+(?:(,\\s*+\"(?:arguments|parameters)\"\\s*+:)|})");

    private static final String BETWEEN = "[\\s,;\\[\\]]*+";
    private static final Pattern NEXT = Pattern.compile(BETWEEN + "\\{");

    private final Pattern end;
    private final boolean onlyOffered;

    /** @param closer null if there is none, so that only a tool's name tells a call from other JSON */
    JsonCalls(@Nullable String closer) {
        this.end = Pattern.compile(closer == null ? "(?!)" : BETWEEN + Pattern.quote(closer));
        this.onlyOffered = closer == null;
    }

    CallReader.Step beforeCall(CallReader reader) {
        return reader.expect(
                new CallReader.Markup(NEXT, _ -> afterBrace(reader)),
                new CallReader.Markup(end, _ -> CallReader.ENDED));
    }

    CallReader.Step afterBrace(CallReader reader) {
        return reader.expect(new CallReader.Markup(HEAD, head -> {
            if (onlyOffered && !reader.offers(head.group(1))) {
                return CallReader.FAILED;
            }
            reader.beginCall(head.group(1));
            if (head.group(2) != null) {
                return reader.json('}', () -> afterCall(reader));
            }
            reader.arguments("{}");
            return afterCall(reader);
        }));
    }

    private CallReader.Step afterCall(CallReader reader) {
        reader.endCall();
        return beforeCall(reader);
    }

    static int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, String argumentsKey) {
        return grammar.choice(tools.stream()
                .mapToInt(tool -> grammar.sequence(
                        grammar.text("{\"name\": \"" + tool.name() + "\", \"" + argumentsKey + "\": "),
                        tool.arguments(json),
                        grammar.text("}"))));
    }
}
