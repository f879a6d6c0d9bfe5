package dev.headgate.router.api.http;

import io.vertx.core.Future;
import io.vertx.core.http.HttpHeaders;
import io.vertx.ext.web.RoutingContext;
import java.util.Optional;
import java.util.function.Function;

/** The JSON object of an admin route, read with a prompt's bounds and refused in the same terms. */
public final class SmallBody {
    private static final Limits LIMITS = Limits.withMaxBody(4 << 10);
    private static final BodyBudget BUDGET = new BodyBudget(1 << 20);

    private final Field object;

    private SmallBody(Field object) {
        this.object = object;
    }

    /**
     * Fails only with an {@link ApiError}. The content type must say JSON, which a browser lets no page of another
     * origin send unasked.
     */
    public static Future<SmallBody> receive(RoutingContext routing) {
        String type = routing.request().getHeader(HttpHeaders.CONTENT_TYPE);
        if (type == null || !type.split(";", 2)[0].strip().equalsIgnoreCase(Json.CONTENT_TYPE)) {
            return Future.failedFuture(ApiError.of(
                    415, "unsupported_media_type", "This route needs the header 'Content-Type: application/json'."));
        }
        BodyBudget.Lease lease = BUDGET.open();
        return Upload.receive(routing, LIMITS, lease)
                .andThen(_ -> lease.close())
                .map(bytes -> new SmallBody(RequestJson.parse(bytes)));
    }

    /** A required string, as {@code parser} reads it. */
    public <T> T get(String key, Function<String, T> parser) {
        return parse(key, object.get(key).text(), parser);
    }

    /** A string or a number that may be absent. */
    public <T> Optional<T> find(String key, Function<String, T> parser) {
        Field field = object.get(key);
        return field.isPresent()
                ? Optional.of(
                        parse(key, field.value().isNumber() ? field.value().asText() : field.text(), parser))
                : Optional.empty();
    }

    /** A query parameter. Quarkus REST would take an empty one for absent, and the first of several. */
    public static <T> T query(RoutingContext routing, String name, String ifAbsent, Function<String, T> parser) {
        var values = routing.queryParam(name);
        return parse(name, values.isEmpty() ? ifAbsent : String.join(",", values), parser);
    }

    /** @param parser throws an IllegalArgumentException that says what it expected */
    private static <T> T parse(String param, String text, Function<String, T> parser) {
        try {
            return parser.apply(text);
        } catch (IllegalArgumentException e) {
            throw ApiError.badRequest("invalid_value", param, "'" + param + "' is invalid: " + e.getMessage() + ".");
        }
    }
}
