package dev.headgate.router;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.openai.ApiError;
import io.vertx.core.Future;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/** Serves JSON routes to those whom {@code guard} does not turn away. */
record AdminGate(Router router, Consumer<HttpServerRequest> guard) {
    /** For the holder of the admin key. */
    AdminGate(Router router, KeyCheck keys) {
        this(router, keys::requireAdmin);
    }

    record Answer(int status, JsonNode body) {}

    static Future<Answer> show(JsonNode body) {
        return Future.succeededFuture(new Answer(200, body));
    }

    void route(String path, Map<String, Function<RoutingContext, Future<Answer>>> methods) {
        String allowed = String.join(", ", new TreeSet<>(methods.keySet()));
        router.route(path)
                .handler(routing -> Future.succeededFuture()
                        .compose(_ -> {
                            guard.accept(routing.request());
                            var method = methods.get(routing.request().method().name());
                            if (method == null) {
                                routing.response().putHeader(HttpHeaders.ALLOW, allowed);
                                throw ApiError.of(405, "method_not_allowed", "This route takes only " + allowed + ".");
                            }
                            return method.apply(routing);
                        })
                        .onComplete(answer -> send(routing, answer), failure -> fail(routing, failure)));
    }

    /** Does something on the dispatcher's loop, and goes on in the request's own context. */
    static <T> Future<T> onLoop(Loop loop, RoutingContext routing, Supplier<T> work) {
        return Future.fromCompletionStage(
                CompletableFuture.supplyAsync(work, loop), routing.vertx().getOrCreateContext());
    }

    private static void send(RoutingContext routing, Answer answer) {
        routing.request().resume();
        routing.response()
                .setStatusCode(answer.status())
                .putHeader(HttpHeaders.CONTENT_TYPE, "application/json")
                .putHeader(HttpHeaders.CACHE_CONTROL, "no-store")
                .end(answer.body().toString());
    }

    private static void fail(RoutingContext routing, Throwable failure) {
        switch (failure) {
            case CompletionException wrapper when wrapper.getCause() != null -> fail(routing, wrapper.getCause());
            case ApiError error -> error.send(routing);
            default -> routing.fail(failure);
        }
    }
}
