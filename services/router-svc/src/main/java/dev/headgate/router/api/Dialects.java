package dev.headgate.router.api;

import dev.headgate.router.api.anthropic.MessagesDialect;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.openai.ChatDialect;
import dev.headgate.router.api.openai.CompletionsDialect;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.api.responses.ResponseStore;
import dev.headgate.router.api.responses.ResponsesDialect;
import dev.headgate.router.api.sglang.GenerateDialect;
import dev.headgate.router.api.sglang.TokenizeRoutes;
import dev.headgate.router.relay.EngineRoute;
import io.vertx.ext.web.Router;

/** The APIs that the router speaks. A new one is a package and a line here. */
public final class Dialects {
    private Dialects() {}

    /** @param awaitsEngines whether other engines are to come, though none may have answered yet */
    public static void register(Router router, ApiRoutes routes, ResponseStore responses, boolean awaitsEngines) {
        routes.serve(router, new ChatDialect());
        routes.serve(router, new CompletionsDialect());
        routes.serve(router, new GenerateDialect());
        ResponsesDialect.register(router, routes, responses);
        MessagesDialect.register(router, routes);
        routes.relay(router, EngineRoute.EMBEDDINGS, awaitsEngines);
        routes.relay(router, EngineRoute.RERANK, awaitsEngines);
        TokenizeRoutes.register(router, routes);
        routes.answer(
                router,
                "/abort_request",
                ErrorFormat.OPENAI,
                (body, tenant) -> GenerateDialect.abort(body, tenant, routes));
    }
}
