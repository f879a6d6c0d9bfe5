package dev.headgate.router.api.http;

import io.vertx.core.http.HttpServerResponse;
import java.util.UUID;

/** Names a request in replies, logs and on every worker. Never taken from the client, who could repeat or forge one. */
public final class RequestId {
    private static final String HEADER = "x-request-id";

    private RequestId() {}

    /** The id of this response's request. The first call draws it and sets the header. */
    public static String of(HttpServerResponse response) {
        String id = response.headers().get(HEADER);
        if (id == null) {
            id = UUID.randomUUID().toString().replace("-", "");
            response.putHeader(HEADER, id);
        }
        return id;
    }
}
