package dev.headgate.router.api.pipeline.tools;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** gpt-oss's call: a message of {@link Channels} that is addressed to a function, and that ends the reply. */
record HarmonyCalls() implements CallFormat {
    /** From after the opener. */
    private static final Pattern HEADER = Pattern.compile("([^\\s<]++).*?<\\|message\\|>", Pattern.DOTALL);

    private static final JsonMapper JSON = new JsonMapper();

    static boolean isHarmony(ChatTemplate template) {
        return template.mentions("<|channel|>analysis") && template.mentions("<|call|>");
    }

    @Override
    public boolean isUsedBy(ChatTemplate template) {
        return isHarmony(template);
    }

    @Override
    public boolean canFollow(Thinking thinking) {
        return thinking instanceof Channels;
    }

    @Override
    public String opener() {
        return "to=functions.";
    }

    @Override
    public CallReader.Step read(CallReader reader) {
        return reader.expect(
                new CallReader.Markup(HEADER, header -> reader.call(header.group(1), () -> CallReader.ENDED)));
    }

    @Override
    public int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several) {
        return grammar.choice(tools.stream().mapToInt(tool -> {
            String recipient = " " + opener() + tool.name();
            return grammar.sequence(
                    grammar.choice(
                            grammar.text("<|channel|>commentary" + recipient),
                            grammar.text("<|channel|>analysis" + recipient),
                            grammar.text(recipient + "<|channel|>commentary")),
                    Channels.contentType(grammar),
                    grammar.text(Channels.BODY),
                    tool.arguments(json));
        }));
    }

    @Override
    public int orText(GrammarBuilder grammar, int calls) {
        int answer = new Channels().answer(grammar, grammar.repeat(grammar.oneByte(0, 0xff), 0, Grammar.UNBOUNDED));
        return grammar.sequence(
                grammar.optional(Channels.message(grammar, "commentary")), grammar.choice(calls, answer));
    }

    /** The template shows one call in a turn, and takes each result for that of the latest call. */
    @Override
    public List<Map<String, Object>> adapt(List<Map<String, Object>> turns) {
        List<Map<String, Object>> adapted = new ArrayList<>();
        Map<Object, Map<String, Object>> unanswered = new LinkedHashMap<>();
        for (Map<String, Object> turn : turns) {
            Map<String, Object> answered = unanswered.remove(turn.get("tool_call_id"));
            if (answered != null) {
                adapted.add(answered);
            } else {
                adapted.addAll(unanswered.values());
                unanswered.clear();
            }
            if (turn.remove("tool_calls") instanceof List<?> calls) {
                // Beside a call, the template shows the content as reasoning.
                String said = (turn.getOrDefault("reasoning_content", "") + "\n\n" + turn.get("content")).strip();
                for (Object call : calls) {
                    Map<String, Object> single = Map.of(
                            "role",
                            "assistant",
                            "content",
                            unanswered.isEmpty() ? said : "",
                            "tool_calls",
                            List.of(call));
                    unanswered.put(requireNonNull(((Map<?, ?>) call).get("id")), new HashMap<>(single));
                }
            } else {
                adapted.add(turn);
            }
        }
        adapted.addAll(unanswered.values());
        return adapted;
    }

    /** The template joins a function's description, and the default of a choice, to its text as if they had to be strings. */
    @Override
    public Object adaptTools(Object tools) {
        JsonNode offered = JSON.valueToTree(tools);
        for (JsonNode tool : offered) {
            if (tool.path("function") instanceof ObjectNode function && !function.hasNonNull("description")) {
                function.put("description", "");
            }
            for (JsonNode parameter : tool.at("/function/parameters/properties")) {
                if (parameter instanceof ObjectNode choice
                        && (choice.has("enum") || choice.has("oneOf"))
                        && choice.has("default")
                        && !choice.path("default").isTextual()) {
                    choice.put("default", choice.path("default").toString());
                }
            }
        }
        return JSON.convertValue(offered, Object.class);
    }
}
