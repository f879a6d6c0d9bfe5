package dev.headgate.router.api.responses;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.api.translation.TranslatedDialect;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Tenant;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpMethod;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/** {@code /v1/responses}. The router's store serves every model, also one whose engine has this API itself. */
public final class ResponsesDialect extends TranslatedDialect {
    private static final Map<String, String> OWN_NAMES = Map.of(
            "messages", "input",
            "max_tokens", "max_output_tokens",
            "reasoning_effort", "reasoning.effort",
            "response_format.json_schema.schema", "text.format.schema");

    /** The settings that a response repeats, with what they are if the request has none. */
    private static final JsonNode REPEATED = Trees.parse("""
            {"instructions": null, "max_output_tokens": null, "metadata": {}, "parallel_tool_calls": true,
             "previous_response_id": null, "reasoning": null, "temperature": null, "text": {"format": {"type": "text"}},
             "tool_choice": "auto", "tools": [], "top_p": null, "user": null}""".getBytes(StandardCharsets.UTF_8));

    private final ResponseStore store;

    private ResponsesDialect(ResponseStore store) {
        super(EngineRoute.RESPONSES, OWN_NAMES);
        this.store = store;
    }

    public static void register(Router router, ApiRoutes routes, ResponseStore store) {
        var dialect = new ResponsesDialect(store);
        routes.serve(router, dialect);
        routes.lookUp(
                router,
                dialect.path() + "/:id",
                Map.of(HttpMethod.GET, dialect::get, HttpMethod.DELETE, dialect::delete));
    }

    @Override
    public ErrorFormat errors() {
        return ErrorFormat.RESPONSES;
    }

    @Override
    protected Translation translate(Field body, Target target, Caller caller) {
        var input = new InputItems(body, store, caller.tenant());
        Field chat = ResponsesRequest.toChat(body, input.items(), target.ownWorkers());
        ObjectNode settings = Trees.object().put("store", stores(body));
        REPEATED.forEachEntry((key, fallback) ->
                settings.set(key, body.get(key).isPresent() ? body.get(key).value() : fallback));
        Keeper keeper = keeper(body, input, caller);
        return new Translation(
                chat,
                new ResponseWriter(caller.requestId(), target.model(), settings, keeper),
                Trees.bytes(settings).length + Math.max(keeper.input().length, input.recalledBytes()));
    }

    /** An engine's own store would not keep tenants apart, and its peers could not read it. */
    @Override
    protected Optional<Forwarding> passThrough(Field body, Caller caller) {
        ResponsesRequest.refuseStoredState(body);
        var input = new InputItems(body, store, caller.tenant());
        Keeper keeper = keeper(body, input, caller);
        String previous = body.get("previous_response_id").textOrNull();
        ObjectNode sent = Trees.object().setAll((ObjectNode) body.value());
        sent.put("store", false).remove("previous_response_id");
        if (input.hasRecalled()) {
            sent.set("input", input.json());
        }
        var reply = new PassedResponse(
                Trees.object()
                        .put("id", ResponseWriter.ID_PREFIX + caller.requestId())
                        .put("store", stores(body))
                        .put("previous_response_id", previous),
                keeper);
        return Optional.of(new Forwarding(
                EngineRoute.RESPONSES, Field.root(sent), reply, keeper.input().length + input.recalledBytes()));
    }

    private boolean stores(Field body) {
        return body.get("store").flag(true) && store.keepsAny();
    }

    private Keeper keeper(Field body, InputItems input, Caller caller) {
        return new Keeper(store, caller.tenant(), stores(body) ? Trees.bytes(input.json()) : new byte[0]);
    }

    /** @param input empty if the response is not to be stored */
    private record Keeper(ResponseStore store, Tenant tenant, byte[] input) implements Consumer<JsonNode> {
        @Override
        public void accept(JsonNode response) {
            if (input.length > 0) {
                store.put(tenant, input, response);
            }
        }
    }

    private Buffer get(RoutingContext routing, Tenant tenant) {
        if (routing.queryParam("stream").contains("true")) {
            throw ApiError.badRequest("unsupported_parameter", "stream", "A stored response cannot be streamed.");
        }
        String id = requireNonNull(routing.pathParam("id"));
        return Buffer.buffer(
                store.get(tenant, id).orElseThrow(() -> notFound(id)).response());
    }

    private Buffer delete(RoutingContext routing, Tenant tenant) {
        String id = requireNonNull(routing.pathParam("id"));
        if (!store.delete(tenant, id)) {
            throw notFound(id);
        }
        return Buffer.buffer(Trees.bytes(
                Trees.object().put("id", id).put("object", "response.deleted").put("deleted", true)));
    }

    private static ApiError notFound(String id) {
        return InputItems.notFound("response_not_found", null, "response", id);
    }
}
