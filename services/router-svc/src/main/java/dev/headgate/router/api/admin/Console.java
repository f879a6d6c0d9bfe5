package dev.headgate.router.api.admin;

import static java.util.Objects.requireNonNull;

import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpHeaders;
import io.vertx.ext.web.Router;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;

/** Serves the console's files. They hold no data, and so need no key; the routes that the page calls do. */
public final class Console {
    /** Nothing from elsewhere and nothing inline, so text that reached the page could not run even as markup. */
    private static final String POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
            + " img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

    private static final Map<String, String> TYPES = Map.of(
            "html", "text/html; charset=utf-8",
            "css", "text/css; charset=utf-8",
            "js", "text/javascript; charset=utf-8",
            "svg", "image/svg+xml");

    private static final List<String> ASSETS = List.of(
            "console.css",
            "icon.svg",
            "main.js",
            "api.js",
            "dom.js",
            "chart.js",
            "diagnosis.js",
            "panels.js",
            "requests.js",
            "chat.js");

    private Console() {}

    public static void register(Router router) {
        serve(router, "/", "index.html");
        ASSETS.forEach(file -> serve(router, "/console/" + file, file));
    }

    private static void serve(Router router, String path, String file) {
        byte[] content = read(file);
        String type = requireNonNull(TYPES.get(file.substring(file.lastIndexOf('.') + 1)));
        router.get(path)
                .handler(routing -> routing.response()
                        .putHeader(HttpHeaders.CONTENT_TYPE, type)
                        .putHeader(HttpHeaders.CACHE_CONTROL, "no-cache")
                        .putHeader("content-security-policy", POLICY)
                        .putHeader("x-content-type-options", "nosniff")
                        .end(Buffer.buffer(content)));
    }

    private static byte[] read(String file) {
        try (InputStream in = requireNonNull(Console.class.getResourceAsStream("/console/" + file), file)) {
            return in.readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
