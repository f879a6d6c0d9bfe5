package dev.headgate.router.api.anthropic;

import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.RequestId;
import dev.headgate.router.api.openai.ChatDialect;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.api.pipeline.PromptTokenizer;
import dev.headgate.router.api.pipeline.RequestedModel;
import dev.headgate.router.api.translation.TranslatedDialect;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.RelayedModel;
import dev.headgate.router.relay.EngineRoute;
import io.vertx.ext.web.Router;
import java.util.Map;
import java.util.Optional;

/** {@code /v1/messages} and its {@code count_tokens}. */
public final class MessagesDialect extends TranslatedDialect {
    private static final Map<String, String> OWN_NAMES =
            Map.of("stop", "stop_sequences", "response_format.json_schema.schema", "output_config.format.schema");

    private MessagesDialect() {
        super(EngineRoute.MESSAGES, OWN_NAMES);
    }

    public static void register(Router router, ApiRoutes routes) {
        var dialect = new MessagesDialect();
        router.route(dialect.path() + "*").handler(routing -> {
            routing.response().putHeader("request-id", RequestId.of(routing.response()));
            routing.next();
        });
        routes.serve(router, dialect);
        routes.answer(router, dialect.path() + "/count_tokens", dialect.errors(), (body, _) -> {
            int tokens = count(body, RequestedModel.match(routes.models(), body).model());
            return json -> json.writeNumberField("input_tokens", tokens);
        });
    }

    @Override
    public ErrorFormat errors() {
        return ErrorFormat.ANTHROPIC;
    }

    @Override
    protected Translation translate(Field body, Target target, Caller caller) {
        return new Translation(
                MessagesRequest.toChat(body, target.ownWorkers()),
                new MessageWriter(caller.requestId(), target.model(), MessagesRequest.thinks(body)),
                0);
    }

    /** An engine would pass over the thread, and answer without its history. */
    @Override
    protected Optional<Forwarding> passThrough(Field body, Caller caller) {
        MessagesRequest.requireWholeHistory(body);
        return Optional.empty();
    }

    /** The router has no tokenizer for another engine's model, so that count is an estimate. */
    private static int count(Field body, ModelRegistry.Model model) {
        return switch (model) {
            case ModelRegistry.Entry own ->
                new PromptTokenizer(own.model(), PromptTokenizer.MOST_TOKENS)
                        .chat(ChatDialect.conversation(MessagesRequest.toChat(body, true)))
                        .length;
            case RelayedModel other ->
                other.estimator()
                        .estimate(
                                EngineRoute.CHAT,
                                MessagesRequest.toChat(body, false).value(),
                                PromptTokenizer.MOST_TOKENS)
                        .ids()
                        .length;
        };
    }
}
