package dev.headgate.router.upstream;

import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.engine.Transport;
import io.netty.handler.ssl.NotSslRecordException;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpClient;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpClientResponse;
import io.vertx.core.http.HttpConnection;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.PoolOptions;
import io.vertx.core.http.RequestOptions;
import io.vertx.core.net.PemTrustOptions;
import io.vertx.core.net.SocketAddress;
import java.net.URI;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** HTTP/1.1, with or without TLS. Call it on the loop, which then also reads the sockets. */
public final class VertxTransport implements Transport {
    private static final Logger LOG = Logger.getLogger(VertxTransport.class);

    private static final int CONNECT_TIMEOUT_MILLIS = 3_000;

    /** Uvicorn and llama-server close an idle connection after 5 s, and a request sent just then would be lost. */
    private static final int KEEP_ALIVE_SECONDS = 3;

    /** More than the requests that one engine is given, so that none waits for a connection. */
    private static final int MOST_CONNECTIONS = 8192;

    private final Loop loop;
    private final HttpClient client;

    /** The connections that have carried a reply. */
    private final Set<HttpConnection> used = Collections.newSetFromMap(new WeakHashMap<>());

    /** @param authority the PEM file that vouches for https engines, whose names are then not checked */
    public VertxTransport(VertxLoop loop, Optional<Path> authority) {
        this.loop = loop;
        this.client = loop.vertx()
                .createHttpClient(
                        new HttpClientOptions()
                                .setVerifyHost(authority.isEmpty())
                                .setTrustOptions(authority
                                        .map(file -> new PemTrustOptions()
                                                .addCertPath(
                                                        file.toAbsolutePath().toString()))
                                        .orElse(null))
                                .setConnectTimeout(CONNECT_TIMEOUT_MILLIS)
                                .setKeepAliveTimeout(KEEP_ALIVE_SECONDS),
                        new PoolOptions().setHttp1MaxSize(MOST_CONNECTIONS).setMaxWaitQueueSize(MOST_CONNECTIONS));
    }

    @Override
    public Cancellable send(
            Listing to, String path, Map<String, String> headers, byte @Nullable [] body, Listener listener) {
        URI url = to.url();
        var options = new RequestOptions()
                .setMethod(body == null ? HttpMethod.GET : HttpMethod.POST)
                .setSsl(url.getScheme().equals("https"))
                .setServer(SocketAddress.inetSocketAddress(url.getPort(), url.getHost()))
                .setHost(to.host())
                .setPort(url.getPort())
                .setURI(path);
        headers.forEach(options::putHeader);
        var call = new Call(options, body, listener);
        call.open();
        return call;
    }

    private final class Call implements Cancellable {
        private final RequestOptions options;
        private final byte @Nullable [] body;
        private final Listener listener;
        private @Nullable HttpClientRequest request;
        private boolean over;

        Call(RequestOptions options, byte @Nullable [] body, Listener listener) {
            this.options = options;
            this.body = body;
            this.listener = listener;
        }

        void open() {
            client.request(options).onComplete(this::write, this::lose);
        }

        /**
         * A kept connection may have been closed just before, as llama-server does after each stream. That says nothing against
         * the engine, so the request takes another. Each such try uses one kept connection up.
         */
        private void write(HttpClientRequest opened) {
            boolean kept = used.contains(opened.connection());
            request = opened.exceptionHandler(_ -> {});
            opened.response().onComplete(this::read, failure -> {
                if (kept && !over) {
                    open();
                } else {
                    lose(failure);
                }
            });
            if (over) {
                opened.reset();
            } else if (body == null) {
                opened.end();
            } else {
                opened.end(Buffer.buffer(body));
            }
        }

        private void read(HttpClientResponse response) {
            used.add(response.request().connection());
            response.exceptionHandler(this::lose)
                    .handler(bytes -> {
                        if (!over) {
                            guarded(() -> listener.onData(bytes.getBytes()));
                        }
                    })
                    .endHandler(_ -> guarded(() -> end(listener::onEnd)));
            if (!over) {
                listener.onHead(response.statusCode(), requireNonNullElse(response.getHeader("content-type"), ""));
            }
        }

        /** Vert.x would only log a failure to read a reply, and its request would wait for ever. */
        private void guarded(Runnable reading) {
            try {
                reading.run();
            } catch (RuntimeException e) {
                LOG.error("An engine's reply could not be read", e);
                cancel();
                listener.onLost("its reply could not be read");
            }
        }

        /** Posted, since a request may fail before {@code send} has returned. */
        void lose(Throwable failure) {
            loop.execute(() -> end(() -> listener.onLost(reason(failure))));
        }

        private void end(Runnable last) {
            if (!over) {
                over = true;
                last.run();
            }
        }

        @Override
        public void cancel() {
            end(() -> {
                if (request != null) {
                    request.reset();
                }
            });
        }
    }

    /** The causes of a failed handshake lie deep, and name no remedy. */
    private static String reason(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof CertificateException) {
                return "its TLS certificate is not trusted; check --cluster-ca (" + cause.getMessage() + ")";
            }
            if (cause instanceof NotSslRecordException) {
                return "it does not speak TLS; name it with http://";
            }
        }
        return requireNonNullElse(failure.getMessage(), failure.getClass().getSimpleName());
    }
}
