package dev.headgate.router.api.translation;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.openai.Unsupported;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/** Builds the body of a chat completion. Whatever one role adds in a row becomes one message, as templates expect. */
public final class ChatBody {
    public static final int MAX_LIST_ENTRIES = 32_768;

    /** Chat's own fields, whose results these APIs have no place for. */
    private static final Unsupported UNSUPPORTED = Unsupported.NONE
            .unless(1, "n")
            .unless(0, "top_logprobs")
            .unless(false, "logprobs return_token_ids")
            .unlessEmpty("functions")
            .unlessNull("prompt_logprobs");

    private final ObjectNode json = JsonNodeFactory.instance.objectNode();
    private final List<Message> messages = new ArrayList<>();
    private final boolean takesImages;

    /**
     * Starts with the body's other fields, so that the chat's settings and constraints hold in every API.
     *
     * @param ownFields those that the caller translates, or that mean nothing here
     */
    public ChatBody(Field body, Set<String> ownFields, boolean takesImages) {
        UNSUPPORTED.refuseIn(body);
        this.takesImages = takesImages;
        body.value().forEachEntry((key, value) -> {
            if (!ownFields.contains(key) && !value.isNull()) {
                json.set(key, value);
            }
        });
        json.remove(List.of("stream_options", "top_logprobs"));
    }

    public ObjectNode json() {
        return json;
    }

    /** Does nothing if the field is absent. */
    public void set(String key, Field field) {
        if (field.isPresent()) {
            json.set(key, field.value());
        }
    }

    /** The last message if it has this role, or else a new one. */
    public Message message(String role) {
        if (messages.isEmpty() || !messages.getLast().role.equals(role)) {
            messages.add(new Message(role, null));
        }
        return messages.getLast();
    }

    public Message result(String callId) {
        messages.add(new Message("tool", callId));
        return messages.getLast();
    }

    /** Whether the last message is the assistant's, and has nothing but words. */
    public boolean endsInAssistantsText() {
        return !messages.isEmpty()
                && messages.getLast().role.equals("assistant")
                && messages.getLast().calls.isEmpty();
    }

    /** @param tool with a {@code name}, and perhaps a {@code description} and {@code strict} */
    public void addTool(Field tool, Field parameters) {
        ObjectNode function = json.withArrayProperty("tools")
                .addObject()
                .put("type", "function")
                .putObject("function");
        function.put("name", tool.get("name").text());
        Optional.ofNullable(tool.get("description").textOrNull()).ifPresent(text -> function.put("description", text));
        if (parameters.isPresent()) {
            function.set("parameters", parameters.object().value());
        }
        if (tool.get("strict").flag()) {
            function.put("strict", true);
        }
    }

    /** As {@code tool_choice} names one. */
    public ObjectNode namedTool(Field name) {
        ObjectNode choice = json.objectNode().put("type", "function");
        choice.putObject("function").put("name", name.text());
        return choice;
    }

    public void demandSchema(String name, Field schema, boolean strict) {
        json.putObject("response_format")
                .put("type", "json_schema")
                .putObject("json_schema")
                .put("name", name)
                .put("strict", strict)
                .set("schema", schema.object().value());
    }

    public Field build() {
        ArrayNode list = json.putArray("messages");
        messages.forEach(message -> message.writeTo(list.addObject()));
        // Engines refuse these without tools, while clients send them regardless.
        if (!json.has("tools")) {
            json.remove("parallel_tool_calls");
            if (List.of("auto", "none").contains(json.path("tool_choice").asText())) {
                json.remove("tool_choice");
            }
        }
        return Field.root(json);
    }

    public final class Message {
        private final String role;
        private final @Nullable String callId;
        private final ArrayNode parts = json.arrayNode();
        private final ArrayNode calls = json.arrayNode();
        private final StringJoiner reasoning = new StringJoiner("\n");
        private boolean hasImage;

        private Message(String role, @Nullable String callId) {
            this.role = role;
            this.callId = callId;
        }

        public void addText(String text) {
            if (!text.isEmpty()) {
                parts.addObject().put("type", "text").put("text", text);
            }
        }

        /** @param blamed if the model takes no images */
        public void addImage(String url, Field blamed) {
            if (!takesImages) {
                throw blamed.unsupported("this model takes no images");
            }
            hasImage = true;
            parts.addObject().put("type", "image_url").putObject("image_url").put("url", url);
        }

        public void addReasoning(String text) {
            reasoning.add(text);
        }

        public void addCall(String id, String name, String arguments) {
            calls.addObject()
                    .put("id", id)
                    .put("type", "function")
                    .putObject("function")
                    .put("name", name)
                    .put("arguments", arguments);
        }

        private void writeTo(ObjectNode message) {
            message.put("role", role);
            if (hasImage) {
                message.set("content", parts);
            } else {
                message.put(
                        "content", String.join(role.equals("system") ? "\n\n" : "\n", parts.findValuesAsText("text")));
            }
            if (reasoning.length() > 0) {
                message.put("reasoning_content", reasoning.toString());
            }
            if (!calls.isEmpty()) {
                message.set("tool_calls", calls);
            }
            if (callId != null) {
                message.put("tool_call_id", callId);
            }
        }
    }
}
