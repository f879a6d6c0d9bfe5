package dev.headgate.router.api;

import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.openai.ChatDialect;
import dev.headgate.router.api.openai.CompletionsDialect;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.api.sglang.GenerateDialect;
import dev.headgate.router.api.sglang.TokenizeRoutes;
import dev.headgate.router.relay.EngineRoute;
import io.vertx.ext.web.Router;
import java.util.Map;

/** The APIs that the router speaks. A new one is a package and a line here. */
public final class Dialects {
    private Dialects() {}

    /** @param awaitsEngines whether other engines are to come, though none may have answered yet */
    public static void register(Router router, ApiRoutes routes, boolean awaitsEngines) {
        routes.serve(router, new ChatDialect());
        routes.serve(router, new CompletionsDialect());
        routes.serve(router, new GenerateDialect());
        Map.of(
                        EngineRoute.EMBEDDINGS,
                        ErrorFormat.OPENAI,
                        EngineRoute.RERANK,
                        ErrorFormat.OPENAI,
                        EngineRoute.RESPONSES,
                        ErrorFormat.RESPONSES,
                        EngineRoute.MESSAGES,
                        ErrorFormat.ANTHROPIC)
                .forEach((route, errors) -> routes.relay(router, route, errors, awaitsEngines));
        TokenizeRoutes.register(router, routes);
        routes.answer(
                router,
                "/abort_request",
                ErrorFormat.OPENAI,
                (body, tenant) -> GenerateDialect.abort(body, tenant, routes));
    }
}
