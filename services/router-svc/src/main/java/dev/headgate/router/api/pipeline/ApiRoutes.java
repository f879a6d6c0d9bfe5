package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNull;

import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.BodyBudget;
import dev.headgate.router.api.http.Connections;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.Json;
import dev.headgate.router.api.http.Limits;
import dev.headgate.router.api.http.RateLimitHeaders;
import dev.headgate.router.api.http.RequestId;
import dev.headgate.router.api.http.RequestJson;
import dev.headgate.router.api.http.ResponseStream;
import dev.headgate.router.api.http.TenantUploads;
import dev.headgate.router.api.http.TextPool;
import dev.headgate.router.api.http.Upload;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.RelayedModel;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Quota;
import dev.headgate.router.request.Tenant;
import dev.headgate.router.request.Usage;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Handler;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The routes that take a prompt. They are plain Vert.x routes and read their own bodies, so that a key is checked before
 * a byte is buffered, all bodies share one budget, and a status can wait for the first token.
 */
public final class ApiRoutes {
    /** Says whose a request is, from its headers. */
    public interface Authenticator {
        /** @throws ApiError to turn it away */
        Tenant requireTenant(HttpServerRequest request);
    }

    /**
     * What all requests share.
     *
     * @param keptBudget for the bodies that are kept until their requests end, as those for other engines are
     */
    record Shared(
            ModelRegistry models,
            Consumer<Outcome> earlyEnds,
            BiConsumer<Tenant, Usage> usages,
            Limits limits,
            BodyBudget budget,
            BodyBudget keptBudget,
            TenantUploads uploads,
            TextPool pool) {
        /** Receives the body, and gives it to {@code reader} on the text pool. Its bytes count until that returns. */
        <T> Future<T> readBody(RoutingContext routing, Tenant tenant, Function<byte[], T> reader) {
            Context context = routing.vertx().getOrCreateContext();
            BodyBudget.Lease lease = budget.open();
            return uploads.within(tenant, () -> Upload.receive(routing, limits, lease))
                    .compose(body -> pool.run(context, body.length, () -> reader.apply(body)))
                    .andThen(_ -> lease.close());
        }
    }

    private final Authenticator authenticator;
    private final Function<Tenant, List<Quota>> quotas;
    private final Shared shared;
    private final Map<Exchange, Future<Void>> openExchanges = new ConcurrentHashMap<>();

    /**
     * @param earlyEnds hears of requests that ended before they reached a generator
     * @param usages hears, of each other request, the usage of what it was sent
     */
    public ApiRoutes(
            Authenticator authenticator,
            Function<Tenant, List<Quota>> quotas,
            ModelRegistry models,
            Consumer<Outcome> earlyEnds,
            BiConsumer<Tenant, Usage> usages,
            Limits limits) {
        this.authenticator = authenticator;
        this.quotas = quotas;
        this.shared = new Shared(
                models,
                earlyEnds,
                usages,
                limits,
                new BodyBudget(limits.heldBodyBytes()),
                new BodyBudget(
                        Math.max(limits.heldBodyBytes(), Runtime.getRuntime().maxMemory() / 4)),
                new TenantUploads(),
                new TextPool());
    }

    /** Whether a body of the largest size would be refused now. */
    public boolean intakeIsFull() {
        return !shared.budget().hasRoomFor(shared.limits().maxBodyBytes());
    }

    /** Of the bodies that are arriving or waiting to be tokenized. */
    public long intakeBytes() {
        return shared.budget().heldBytes();
    }

    /** A model of another engine gets the request as it is, if the path is an {@link EngineRoute}. */
    public void serve(Router router, Dialect dialect) {
        router.route(dialect.path())
                .handler(exchanges(new Exchange.Endpoint(dialect.path(), dialect.errors(), dialect)));
    }

    /** A route that only other engines have. On a router without any, it does not exist. */
    public void relay(Router router, EngineRoute route, boolean awaitsEngines) {
        Handler<RoutingContext> exchanges = exchanges(new Exchange.Endpoint(route.path(), ErrorFormat.OPENAI, null));
        router.route(route.path()).handler(routing -> {
            if (awaitsEngines || shared.models().all().stream().anyMatch(RelayedModel.class::isInstance)) {
                exchanges.handle(routing);
            } else {
                routing.next();
            }
        });
    }

    private Handler<RoutingContext> exchanges(Exchange.Endpoint endpoint) {
        return post(endpoint.errors(), (routing, tenant) -> {
            RequestHeaders headers =
                    RequestHeaders.read(tenant, routing.request().headers());
            RequestedModel.loaded(shared.models());
            var exchange = new Exchange(shared, routing, endpoint, headers);
            Future<Void> done = exchange.run();
            openExchanges.put(exchange, done);
            done.onComplete(_ -> openExchanges.remove(exchange));
        });
    }

    /** A route that needs no worker. Its body is read on the text pool, within the same bounds as a prompt. */
    public void answer(
            Router router, String path, ErrorFormat errors, BiFunction<Field, Tenant, Json.Members> answerer) {
        router.route(path).handler(post(errors, (routing, tenant) -> {
            var response = new ResponseStream(routing, shared.limits(), errors, () -> {});
            RequestId.of(routing.response());
            shared.readBody(routing, tenant, body -> Json.object(answerer.apply(RequestJson.parse(body), tenant)))
                    .onComplete(response::end, response::fail);
        }));
    }

    /** A route without a body, whose methods each give a JSON reply at once. */
    public void lookUp(
            Router router, String path, Map<HttpMethod, BiFunction<RoutingContext, Tenant, Buffer>> methods) {
        router.route(path).handler(guarded(methods.keySet(), ErrorFormat.OPENAI, (routing, tenant) -> {
            Buffer reply =
                    requireNonNull(methods.get(routing.request().method())).apply(routing, tenant);
            RequestId.of(routing.response());
            Connections.discardUnreadBody(routing);
            new ResponseStream(routing, shared.limits(), ErrorFormat.OPENAI, () -> {}).end(reply);
        }));
    }

    public ModelRegistry models() {
        return shared.models();
    }

    /** @param name null for all of the tenant's requests */
    public void abort(Tenant tenant, @Nullable String name) {
        openExchanges.keySet().forEach(exchange -> exchange.abortIf(tenant, name));
    }

    /** Completes once each request that has arrived so far has had its last byte written, or has lost its client. */
    public CompletionStage<?> repliesWritten() {
        return Future.join(List.copyOf(openExchanges.values())).toCompletionStage();
    }

    private Handler<RoutingContext> post(ErrorFormat errors, BiConsumer<RoutingContext, Tenant> handler) {
        return guarded(Set.of(HttpMethod.POST), errors, handler);
    }

    private Handler<RoutingContext> guarded(
            Set<HttpMethod> methods, ErrorFormat errors, BiConsumer<RoutingContext, Tenant> handler) {
        String allowed = methods.stream().map(HttpMethod::name).sorted().collect(Collectors.joining(", "));
        return routing -> {
            try {
                Tenant tenant = authenticator.requireTenant(routing.request());
                routing.addHeadersEndHandler(
                        _ -> RateLimitHeaders.put(routing.response().headers(), quotas.apply(tenant)));
                if (!methods.contains(routing.request().method())) {
                    routing.response().putHeader(HttpHeaders.ALLOW, allowed);
                    throw ApiError.of(405, "method_not_allowed", "This route takes only " + allowed + ".");
                }
                handler.accept(routing, tenant);
            } catch (ApiError error) {
                error.send(routing, errors);
            }
        };
    }
}
