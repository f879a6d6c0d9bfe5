package dev.headgate.router.api;

import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Connections;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.RequestId;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import jakarta.enterprise.event.Observes;
import jakarta.ws.rs.NotFoundException;
import jakarta.ws.rs.container.ContainerResponseContext;
import jakarta.ws.rs.core.Response;
import java.util.List;
import org.jboss.resteasy.reactive.server.ServerExceptionMapper;
import org.jboss.resteasy.reactive.server.ServerRequestFilter;
import org.jboss.resteasy.reactive.server.ServerResponseFilter;

/**
 * Sees every request that no Vert.x route has taken, before Quarkus REST matches it: the key is checked first, then the
 * path and the method. A resource whose path is not listed here cannot be reached.
 */
record RouteGuard(KeyCheck keys) {
    enum Key {
        NONE,
        TENANT,
        ADMIN
    }

    /** @param paths a regular expression */
    record Rule(Key key, List<String> methods, String paths) {}

    private static final List<Rule> RULES = List.of(
            new Rule(Key.ADMIN, List.of("GET"), "/status|/prometheus/targets|/history|/explain(/[^/]+)?"),
            new Rule(Key.ADMIN, List.of("DELETE", "GET", "POST"), "/workers"),
            new Rule(Key.ADMIN, List.of("POST"), "/workers/drain|/flush_cache"),
            new Rule(Key.TENANT, List.of("GET"), "/v1/models(/.*)?|/(get_)?(model|server)_info"),
            new Rule(Key.TENANT, List.of(), "/v1(/.*)?"),
            new Rule(Key.NONE, List.of("GET"), "/health(_generate)?|/liveness|/readiness|/metrics|/|/console/.+"));

    static Rule ruleFor(String path) {
        return RULES.stream()
                .filter(rule -> path.matches("(" + rule.paths() + ")/?"))
                .findFirst()
                .orElse(new Rule(Key.NONE, List.of(), ""));
    }

    @ServerRequestFilter(preMatching = true)
    public void check(RoutingContext routing) {
        Rule rule = ruleFor(routing.normalizedPath());
        switch (rule.key()) {
            case ADMIN -> keys.requireAdmin(routing.request());
            case TENANT -> keys.requireTenant(routing.request());
            case NONE -> {}
        }
        if (rule.methods().isEmpty()) {
            throw ApiError.unknownUrl(routing.normalizedPath());
        }
        if (!rule.methods().contains(routing.request().method().name())) {
            String allowed = String.join(", ", rule.methods());
            routing.response().putHeader("allow", allowed);
            throw ApiError.of(405, "method_not_allowed", "This route takes only " + allowed + ".");
        }
        // The answer is JSON whatever the client prefers, and never a 406.
        routing.request().headers().remove("accept");
    }

    @ServerResponseFilter
    public void finish(RoutingContext routing, ContainerResponseContext response) {
        Connections.discardUnreadBody(routing);
        if (response.hasEntity()) {
            response.getHeaders().putSingle("content-type", "application/json"); // Without the charset of Quarkus.
        }
        if (routing.normalizedPath().startsWith("/v1/")) {
            RequestId.of(routing.response());
        } else if (ruleFor(routing.normalizedPath()).key() != Key.NONE) {
            response.getHeaders().putSingle("cache-control", "no-store");
        }
    }

    @ServerExceptionMapper(NotFoundException.class)
    @SuppressWarnings("DoNotCallSuggester") // Only Quarkus calls it.
    public Response notFound(RoutingContext routing) {
        throw ApiError.unknownUrl(routing.normalizedPath());
    }

    /** Quarkus REST passes on what it does not map, so errors are written as on the streaming routes. */
    static void sendErrors(@Observes Router router) {
        router.route().failureHandler(routing -> {
            if (routing.failure() instanceof ApiError error) {
                error.send(routing, ErrorFormat.OPENAI);
            } else {
                routing.next();
            }
        });
    }
}
