package dev.headgate.router.api.pipeline;

import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.tools.Tool;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A chat, as every API's messages come down to it. Its texts are as the client sent them: {@link ChatRenderer} keeps
 * them from being taken for control tokens.
 *
 * @param source the field to blame for the conversation as a whole
 * @param templateVariables a JSON object, or absent
 */
public record Conversation(
        Field source,
        List<Message> messages,
        Tools tools,
        @Nullable String reasoningEffort,
        Field templateVariables,
        Ending ending)
        implements InferenceRequest.Prompt {
    /** Where the prompt stops. */
    public enum Ending {
        /** At the start of a new turn of the assistant's. */
        NEW_TURN,
        /** After the last message and its end. */
        CLOSED_MESSAGE,
        /** After the last message's text, which the reply continues. */
        OPEN_MESSAGE
    }

    boolean involvesTools() {
        return !tools.callable().isEmpty()
                || messages.stream()
                        .anyMatch(message ->
                                message.role() == Role.TOOL || !message.calls().isEmpty());
    }

    public enum Role {
        SYSTEM,
        USER,
        ASSISTANT,
        TOOL
    }

    /** @param toolCallId the call that a tool's message answers */
    public record Message(
            Role role,
            String content,
            @Nullable String name,
            @Nullable String reasoning,
            List<Call> calls,
            @Nullable String toolCallId) {}

    /** @param arguments a JSON object */
    public record Call(String id, String name, Field arguments) {}

    /**
     * @param offered the list that the template shows, with each tool in OpenAI's form, which templates expect
     * @param callable all that were offered, or those that were named; empty if none may be called
     * @param required whether the reply must be a call
     */
    public record Tools(Field offered, List<Tool> callable, boolean required, boolean parallel) {
        /** Whether some that are shown may not be called. */
        boolean restricted() {
            return callable.size() < offered.value().size();
        }
    }
}
