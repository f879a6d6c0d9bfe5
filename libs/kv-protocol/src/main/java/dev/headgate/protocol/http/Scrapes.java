package dev.headgate.protocol.http;

import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpServerRequest;
import java.util.Set;
import java.util.function.Supplier;

/** What every service's {@code /metrics} needs for promtool to accept it. */
public final class Scrapes {
    /** Micrometer's own meters whose names break Prometheus's rules. */
    public static final Set<String> MISNAMED = Set.of("process.cpu.time", "system.cpu.count");

    private Scrapes() {}

    /**
     * Answers in the plain text format, unless the client names OpenMetrics. Quarkus would send that to one that accepts
     * anything, such as curl. Call it where it may block.
     *
     * @return whether it answered
     */
    public static boolean answerInText(HttpServerRequest request, Supplier<String> text) {
        String accepted = request.getHeader(HttpHeaders.ACCEPT);
        if (accepted != null && accepted.contains("openmetrics")) {
            return false;
        }
        // Without the comma after the last label, so that a series reads the same in both formats.
        request.response()
                .putHeader(HttpHeaders.CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")
                .end(text.get().replace("\",} ", "\"} "));
        return true;
    }
}
