package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.util.DefaultPrettyPrinter;
import com.fasterxml.jackson.core.util.Separators;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.router.models.ServedModel;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Puts tools, calls and their results in the text of ordinary turns, for a template that cannot show them. */
record BuiltInTools(ServedModel model) {

    /** Spaced as Python writes it, which is what models have seen. */
    private static final ObjectWriter JSON = new JsonMapper()
            .writer(new DefaultPrettyPrinter(Separators.createDefaultInstance()
                            .withObjectFieldValueSpacing(Separators.Spacing.AFTER)
                            .withObjectEntrySpacing(Separators.Spacing.AFTER)
                            .withArrayValueSpacing(Separators.Spacing.AFTER)
                            .withObjectEmptySeparator("")
                            .withArrayEmptySeparator(""))
                    .withObjectIndenter(null)
                    .withArrayIndenter(null));

    /** @param turns as the template would get them; they are changed */
    List<Map<String, Object>> applyTo(List<Map<String, Object>> turns, Conversation.Tools tools) {
        List<Map<String, Object>> plain = new ArrayList<>();
        List<String> results = new ArrayList<>();
        Map<Object, Object> namesById = new HashMap<>();
        for (Map<String, Object> turn : turns) {
            if ("tool".equals(turn.get("role"))) {
                Object name =
                        namesById.getOrDefault(turn.get("tool_call_id"), turn.getOrDefault("name", "The function"));
                results.add(name + " returned:\n" + turn.get("content"));
                continue;
            }
            // Many templates insist that the roles alternate.
            if ("user".equals(turn.get("role"))) {
                turn.put("content", paragraphs(takeAll(results), turn.get("content")));
            } else {
                addResults(results, plain);
            }
            if (turn.remove("tool_calls") instanceof List<?> calls) {
                List<Map<?, ?>> functions = new ArrayList<>();
                for (Object each : calls) {
                    Map<?, ?> call = (Map<?, ?>) each;
                    functions.add((Map<?, ?>) requireNonNull(call.get("function")));
                    namesById.put(call.get("id"), functions.getLast().get("name"));
                }
                turn.put("content", paragraphs(turn.get("content"), "<tool_call>" + json(functions) + "</tool_call>"));
            }
            plain.add(turn);
        }
        addResults(results, plain);
        if (!tools.callable().isEmpty()) {
            describe(tools, plain);
        }
        return plain;
    }

    /** Without the reminder, a small model makes the same call again and again. */
    private static void addResults(List<String> results, List<Map<String, Object>> turns) {
        if (!results.isEmpty()) {
            turns.add(turn(
                    "user",
                    takeAll(results) + "\n\nNow give your answer in plain words, unless another function is needed."));
        }
    }

    private void describe(Conversation.Tools tools, List<Map<String, Object>> turns) {
        String prompt = """
            You can call the functions that are described here:
            <tools>%s</tools>

            When a request needs one or more of them, reply with nothing but the calls, in exactly this format:
            <tool_call>[{"name": "function_name", "arguments": {"parameter": "value"}}]</tool_call>
            When no function is needed, answer in plain words.""".formatted(json(tools.offered().data(model::asPlainText)));
        Map<String, Object> first = turns.getFirst();
        if ("system".equals(first.get("role"))) {
            first.put("content", paragraphs(first.get("content"), prompt));
        } else if (model.showsSystem()) {
            turns.addFirst(turn("system", prompt));
        } else {
            first.put("content", paragraphs(prompt, first.get("content")));
        }
    }

    private static String takeAll(List<String> results) {
        String all = String.join("\n\n", results);
        results.clear();
        return all;
    }

    private static String paragraphs(@Nullable Object first, @Nullable Object second) {
        return first + ("".equals(first) || "".equals(second) ? "" : "\n\n") + second;
    }

    private static Map<String, Object> turn(String role, String content) {
        return new HashMap<>(Map.of("role", role, "content", content));
    }

    private static String json(@Nullable Object value) {
        try {
            return JSON.writeValueAsString(value);
        } catch (JsonProcessingException e) {
            throw new UncheckedIOException(e);
        }
    }
}
