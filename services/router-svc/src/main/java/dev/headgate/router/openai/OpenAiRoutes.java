package dev.headgate.router.openai;

import dev.headgate.router.dispatch.Generator;
import dev.headgate.router.dispatch.Outcome;
import dev.headgate.router.dispatch.Tenant;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Handler;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** The routes that tenants use: those of OpenAI, SGLang and vLLM that take a body. */
public final class OpenAiRoutes {
    private static final Duration LOADING_RETRY_AFTER = Duration.ofSeconds(2);

    /** Says whose a request is, from its headers. */
    public interface Authenticator {
        /** @throws ApiError to turn it away */
        Tenant requireTenant(HttpServerRequest request);
    }

    private interface Route {
        void serve(RoutingContext routing, Tenant tenant);
    }

    private final Vertx vertx;
    private final Authenticator authenticator;
    private final Supplier<Optional<ServedModel>> loadedModel;
    private final Exchange.Shared shared;
    private final Map<Exchange, Future<Void>> openExchanges = new ConcurrentHashMap<>();

    /**
     * @param earlyEndings hears of requests that ended before they reached the generator
     * @param model empty while the model is loading; called on event loops, so it must not block
     */
    public OpenAiRoutes(
            Vertx vertx,
            Authenticator authenticator,
            Generator generator,
            Consumer<Outcome> earlyEndings,
            Supplier<Optional<ServedModel>> model,
            long maxBodyBytes) {
        this(vertx, authenticator, generator, earlyEndings, model, Limits.withMaxBody(maxBodyBytes));
    }

    OpenAiRoutes(
            Vertx vertx,
            Authenticator authenticator,
            Generator generator,
            Consumer<Outcome> earlyEndings,
            Supplier<Optional<ServedModel>> model,
            Limits limits) {
        this.vertx = vertx;
        this.authenticator = authenticator;
        this.loadedModel = model;
        this.shared = new Exchange.Shared(
                generator, earlyEndings, limits, new BodyBudget(limits.heldBodyBytes()), new TextPool());
    }

    /** The routes read their own bodies, so no body handler may come before them. */
    public void register(Router router) {
        for (Endpoint endpoint : Endpoint.values()) {
            router.route(endpoint.path)
                    .handler(only(HttpMethod.POST, (routing, tenant) -> generate(routing, tenant, endpoint)));
        }
        for (String base : List.of("", "/v1")) {
            answer(
                    router,
                    base + "/tokenize",
                    (request, _) -> new Tokenizing(request, model())
                            .tokenize(model().contextTokens(shared.generator().maxSequenceTokens())));
            answer(router, base + "/detokenize", (request, _) -> new Tokenizing(request, model()).detokenize());
        }
        answer(router, "/abort_request", this::abort);
    }

    /** Completes once each request that has arrived so far has had its last byte written, or has lost its client. */
    public CompletionStage<?> repliesWritten() {
        return Future.join(List.copyOf(openExchanges.values())).toCompletionStage();
    }

    private Handler<RoutingContext> authenticated(Route route) {
        return routing -> {
            try {
                route.serve(routing, authenticator.requireTenant(routing.request()));
            } catch (ApiError error) {
                error.send(routing);
            }
        };
    }

    private Handler<RoutingContext> only(HttpMethod method, Route route) {
        return authenticated((routing, tenant) -> {
            if (!routing.request().method().equals(method)) {
                routing.response().putHeader(HttpHeaders.ALLOW, method.name());
                throw ApiError.of(405, "method_not_allowed", "This route takes only " + method.name() + ".");
            }
            route.serve(routing, tenant);
        });
    }

    private void generate(RoutingContext routing, Tenant tenant, Endpoint endpoint) {
        Arrival arrival = Arrival.now(tenant, routing.request().headers());
        var exchange = new Exchange(shared, routing, vertx.getOrCreateContext(), model(), arrival);
        Future<Void> done = exchange.run(endpoint);
        openExchanges.put(exchange, done);
        done.onComplete(_ -> openExchanges.remove(exchange));
    }

    /** A route that needs no worker. Its body is read on the text pool, within the same bounds as a prompt. */
    private void answer(Router router, String path, BiFunction<Field, Tenant, Json.Members> answerer) {
        router.route(path).handler(only(HttpMethod.POST, (routing, tenant) -> {
            Context context = vertx.getOrCreateContext();
            var outlet = new Outlet(routing, shared.limits(), () -> {});
            BodyBudget.Lease lease = shared.budget().open();
            RequestId.of(routing.response());
            Upload.receive(routing, shared.limits(), lease)
                    .compose(body -> shared.pool()
                            .run(
                                    context,
                                    body.length,
                                    () -> Json.object(answerer.apply(RequestJson.parse(body), tenant))))
                    .andThen(_ -> lease.close())
                    .onComplete(
                            outlet::end, failure -> Exchange.report(failure, RequestId.of(routing.response()), outlet));
        }));
    }

    private Json.Members abort(Field request, Tenant tenant) {
        String name =
                request.get("abort_all").flag() ? null : request.get("rid").text();
        openExchanges.keySet().forEach(exchange -> exchange.abortIf(tenant, name));
        return _ -> {};
    }

    private ServedModel model() {
        return loadedModel.get().orElseThrow(OpenAiRoutes::loading);
    }

    public static ApiError loading() {
        return ApiError.retryable(503, "model_loading", "The model is still loading.", LOADING_RETRY_AFTER);
    }
}
