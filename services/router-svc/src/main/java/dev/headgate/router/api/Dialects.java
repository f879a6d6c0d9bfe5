package dev.headgate.router.api;

import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.openai.ChatDialect;
import dev.headgate.router.api.openai.CompletionsDialect;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.api.sglang.GenerateDialect;
import dev.headgate.router.api.sglang.TokenizeRoutes;
import dev.headgate.router.relay.EngineRoute;
import io.vertx.ext.web.Router;

/** The APIs that the router speaks. A new one is a package and a line here. */
public final class Dialects {
    private Dialects() {}

    public static void register(Router router, ApiRoutes routes) {
        routes.serve(router, new ChatDialect());
        routes.serve(router, new CompletionsDialect());
        routes.serve(router, new GenerateDialect());
        routes.relay(router, EngineRoute.EMBEDDINGS, ErrorFormat.OPENAI);
        routes.relay(router, EngineRoute.RERANK, ErrorFormat.OPENAI);
        routes.relay(router, EngineRoute.RESPONSES, ErrorFormat.RESPONSES);
        routes.relay(router, EngineRoute.MESSAGES, ErrorFormat.ANTHROPIC);
        TokenizeRoutes.register(router, routes);
        routes.answer(
                router,
                "/abort_request",
                ErrorFormat.OPENAI,
                (body, tenant) -> GenerateDialect.abort(body, tenant, routes));
    }
}
