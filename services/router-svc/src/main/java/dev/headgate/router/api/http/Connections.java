package dev.headgate.router.api.http;

import io.vertx.core.http.HttpHeaders;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.core.http.HttpVersion;
import io.vertx.core.net.impl.ConnectionBase;
import io.vertx.ext.web.RoutingContext;
import java.time.Duration;

/** The ways to be rid of a request that does not end by itself. */
public final class Connections {
    private static final Duration LINGER = Duration.ofSeconds(10);
    private static final long HTTP2_CANCEL = 8;

    private Connections() {}

    static boolean expectsContinue(HttpServerRequest request) {
        return request.headers().contains(HttpHeaders.EXPECT, HttpHeaders.CONTINUE, true);
    }

    /**
     * Call before answering early. Most clients read nothing until they have sent everything, so closing at once would
     * show them a broken pipe instead of the answer.
     */
    public static void discardUnreadBody(RoutingContext routing) {
        HttpServerRequest request = routing.request();
        if (request.isEnded()) {
            return;
        }
        if (request.version() != HttpVersion.HTTP_2 && expectsContinue(request)) {
            // The body may never come, and then the next request would be mistaken for it.
            routing.response().putHeader(HttpHeaders.CONNECTION, HttpHeaders.CLOSE);
        }
        long timer = routing.vertx().setTimer(LINGER.toMillis(), _ -> drop(request));
        request.handler(_ -> {})
                .endHandler(_ -> routing.vertx().cancelTimer(timer))
                .exceptionHandler(_ -> routing.vertx().cancelTimer(timer))
                .resume();
    }

    /** Cuts the request off and frees its unsent bytes. Other streams of an HTTP/2 connection go on. */
    @SuppressWarnings("FutureReturnValueIgnored") // A failed close leaves nothing to do.
    static void drop(HttpServerRequest request) {
        if (request.version() == HttpVersion.HTTP_2) {
            request.response().reset(HTTP2_CANCEL);
        } else {
            // The public close() first waits for a flush, which a client that does not read never allows.
            ((ConnectionBase) request.connection()).channelHandlerContext().close();
        }
    }
}
