package dev.headgate.router.api.translation;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.openai.ChatDialect;
import dev.headgate.router.api.pipeline.Dialect;
import dev.headgate.router.api.pipeline.ReplyWriter;
import dev.headgate.router.models.RelayedModel;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.relay.EngineRoute;
import java.util.Map;
import java.util.Optional;

/**
 * An API whose requests become chat completions. So Headgate's own workers and an engine that has nothing but chat get
 * the same conversation, and their replies go through the same writer.
 */
public abstract class TranslatedDialect implements Dialect {
    /** @param keptBytes what the writer keeps of the request */
    public record Translation(Field chat, ReplyWriter writer, long keptBytes) {}

    /** @param ownWorkers whether the model is on Headgate's own workers */
    public record Target(String model, boolean ownWorkers) {}

    private final EngineRoute route;
    private final Map<String, String> ownNames;

    /** @param ownNames by the paths of the chat's fields, where they differ */
    protected TranslatedDialect(EngineRoute route, Map<String, String> ownNames) {
        this.route = route;
        this.ownNames = ownNames;
    }

    protected abstract Translation translate(Field body, Target target, Caller caller);

    /** For engines that have this API themselves. */
    protected Optional<Forwarding> passThrough(Field body, Caller caller) {
        return Optional.empty();
    }

    @Override
    public final String path() {
        return route.path();
    }

    @Override
    public final Reading read(Field body, ServedModel model, Caller caller) {
        Translation translation = translate(body, new Target(model.name(), true), caller);
        return new Reading(
                ChatDialect.request(translation.chat(), model), _ -> translation.writer(), translation.keptBytes());
    }

    @Override
    public final Optional<Forwarding> forward(Field body, RelayedModel model, Caller caller) {
        if (!model.someEngineLacks(route)) {
            return passThrough(body, caller);
        }
        Translation translation = translate(body, new Target(model.name(), false), caller);
        Field chat = translation.chat();
        if (chat.get("stream").flag()) {
            ((ObjectNode) chat.value()).putObject("stream_options").put("include_usage", true);
        }
        return Optional.of(new Forwarding(
                EngineRoute.CHAT, chat, new TranslatedReply(translation.writer()), translation.keptBytes()));
    }

    @Override
    public final ApiError reworded(ApiError error) {
        String field = error.param();
        if (field == null) {
            return error;
        }
        // Only the path up to a list's index can be looked up.
        String list = field.replaceFirst("\\[.*", "");
        return error.about(ownNames.getOrDefault(list, list)
                + field.substring(list.length()).replace(".function.", "."));
    }
}
