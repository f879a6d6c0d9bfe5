package dev.headgate.protocol.http;

import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Network;
import dev.headgate.protocol.net.Wire;
import io.netty.handler.ssl.NotSslRecordException;
import io.vertx.core.Future;
import io.vertx.core.http.Http2Settings;
import io.vertx.core.http.HttpClient;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.core.http.HttpServerResponse;
import io.vertx.core.http.HttpVersion;
import io.vertx.core.http.RequestOptions;
import io.vertx.core.net.PemTrustOptions;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.util.Optional;

/** Opens and accepts {@link Wire}s as HTTP/2 streams, all those to one peer on one connection. */
public final class Http2Network implements Network, AutoCloseable {
    private static final int CONNECT_TIMEOUT_MILLIS = 3_000;
    private static final int STREAM_WINDOW_BYTES = 8 << 20;
    private static final int CONNECTION_WINDOW_BYTES = 32 << 20;
    private static final int MAX_FRAME_BYTES = 1 << 20;

    private final VertxLoop loop;
    private final ClusterSecret secret;
    private final HttpClient client;

    public Http2Network(VertxLoop loop, ClusterSecret secret) {
        this(loop, secret, Optional.empty());
    }

    /**
     * @param authority the PEM file that vouches for https peers. With it their names are not checked, since workers are
     *     reached by addresses that change.
     */
    public Http2Network(VertxLoop loop, ClusterSecret secret, Optional<Path> authority) {
        this.loop = loop;
        this.secret = secret;
        this.client = loop.vertx()
                .createHttpClient(new HttpClientOptions()
                        .setProtocolVersion(HttpVersion.HTTP_2)
                        .setHttp2ClearTextUpgrade(false)
                        .setUseAlpn(true)
                        .setVerifyHost(authority.isEmpty())
                        .setTrustOptions(authority
                                .map(file -> new PemTrustOptions()
                                        .addCertPath(file.toAbsolutePath().toString()))
                                .orElse(null))
                        .setConnectTimeout(CONNECT_TIMEOUT_MILLIS)
                        .setHttp2ConnectionWindowSize(CONNECTION_WINDOW_BYTES)
                        .setInitialSettings(new Http2Settings()
                                .setInitialWindowSize(STREAM_WINDOW_BYTES)
                                .setMaxFrameSize(MAX_FRAME_BYTES)));
    }

    /** Starts a plain request on this network's connection to {@code peer}. */
    public Future<HttpClientRequest> request(HttpMethod method, URI peer, String path) {
        return client.request(secret.showIn(new RequestOptions())
                        .setMethod(method)
                        .setSsl("https".equals(peer.getScheme()))
                        .setHost(peer.getHost())
                        .setPort(peer.getPort())
                        .setURI(path)
                        .setConnectTimeout(CONNECT_TIMEOUT_MILLIS))
                .recover(failure -> Future.failedFuture(explained(failure)));
    }

    /** The causes of a failed handshake lie deep, and name no remedy. */
    private static Throwable explained(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof CertificateException) {
                return new IOException(
                        "its TLS certificate is not trusted; check --cluster-ca (" + cause.getMessage() + ")", failure);
            }
            if (cause instanceof NotSslRecordException) {
                return new IOException(
                        "it does not speak TLS; give it --ssl-certfile, or name it with http://", failure);
            }
        }
        return failure;
    }

    /** Says why a peer answered with a status other than 200. */
    public static String refusal(int status, String path) {
        return status == ClusterSecret.UNAUTHORIZED ? ClusterSecret.REFUSED : "HTTP " + status + " from " + path;
    }

    @Override
    public Wire connect(URI peer, String path, Wire.Listener listener) {
        var wire = new Http2Wire(loop);
        wire.listen(listener);
        request(HttpMethod.POST, peer, path).onFailure(wire::lost).onSuccess(request -> {
            request.setChunked(true).exceptionHandler(wire::lost);
            request.response().onFailure(wire::lost).onSuccess(response -> {
                if (response.statusCode() == 200) {
                    wire.readFrom(response);
                } else {
                    wire.lost(refusal(response.statusCode(), path));
                }
            });
            loop.execute(() -> wire.writeTo(request, () -> request.reset()));
        });
        return wire;
    }

    /** Serves one stream. Call it from the request's handler. */
    public static void accept(Loop loop, HttpServerRequest request, Wire.Acceptor acceptor) {
        HttpServerResponse response = request.response();
        if (request.version() != HttpVersion.HTTP_2) {
            response.setStatusCode(505).end("This route is for other Headgate services, and needs HTTP/2.\n");
            return;
        }
        var wire = new Http2Wire(loop);
        response.setChunked(true).putHeader("content-type", "application/x-ndjson");
        response.exceptionHandler(wire::lost).closeHandler(_ -> wire.lost("closed by the peer"));
        loop.execute(() -> {
            wire.writeTo(response, () -> response.reset());
            wire.listen(acceptor.accept(wire));
        });
        wire.readFrom(request);
        request.resume();
    }

    @Override
    public void close() {
        client.close();
    }
}
