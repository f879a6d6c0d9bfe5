package dev.headgate.router.access;

import static java.util.Objects.requireNonNull;

import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.request.Tenant;
import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServerRequest;

/** Judges a request by its headers alone, and throws the {@link ApiError} that turns it away. */
public final class KeyCheck {
    private static final String SCHEME = "Bearer ";

    private volatile Keyring current;

    public KeyCheck(Keyring keys) {
        current = keys;
    }

    /** Requests that have passed go on. */
    public void replace(Keyring keys) {
        current = keys;
    }

    public Tenant requireTenant(HttpServerRequest request) {
        Keyring keys = current;
        return keys.isEmpty() ? Tenant.DEFAULT : holder(keys, request).tenant();
    }

    public void requireAdmin(HttpServerRequest request) {
        Keyring keys = current;
        if (keys.isEmpty()) {
            // A page that points its own host name at this machine passes the browser's cross-origin checks.
            if (!request.method().equals(HttpMethod.GET) && request.headers().contains(HttpHeaders.ORIGIN)) {
                throw forbidden("A web page can change the cluster only with a key, and this server has none.");
            }
        } else if (!holder(keys, request).admin()) {
            throw forbidden(
                    keys.hasAdmin()
                            ? "This route needs the admin key."
                            : "This route needs the admin key, and the server has none; start it with --admin-key.");
        }
    }

    private static Keyring.Holder holder(Keyring keys, HttpServerRequest request) {
        String header = request.getHeader(HttpHeaders.AUTHORIZATION);
        boolean bearer = header != null && header.regionMatches(true, 0, SCHEME, 0, SCHEME.length());
        // The second is where Anthropic's clients put it.
        String key = bearer ? requireNonNull(header).substring(SCHEME.length()) : request.getHeader("x-api-key");
        if (key == null) {
            throw unauthorized("This server needs a key, in the header 'Authorization: Bearer KEY'.");
        }
        return keys.find(key.strip()).orElseThrow(() -> unauthorized("The key is not one of this server's."));
    }

    private static ApiError unauthorized(String message) {
        return ApiError.of(401, "invalid_api_key", message);
    }

    private static ApiError forbidden(String message) {
        return ApiError.of(403, "admin_key_required", message);
    }
}
