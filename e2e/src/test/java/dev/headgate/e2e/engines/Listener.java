package dev.headgate.e2e.engines;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Poll;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.file.FileSystemOptions;
import io.vertx.core.http.HttpConnection;
import io.vertx.core.http.HttpServer;
import io.vertx.core.http.HttpServerOptions;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.core.net.PfxOptions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Serves HTTP/1.1 alone, on loopback, with a virtual thread for each request. */
final class Listener {
    /** Both SGLang and vLLM close a connection that has been idle for this long. */
    private static final long KEEP_ALIVE_MILLIS = 5000;

    private static final Vertx VERTX = Vertx.vertx(new VertxOptions()
            .setEventLoopPoolSize(1)
            .setUseDaemonThread(true)
            .setFileSystemOptions(new FileSystemOptions().setClassPathResolvingEnabled(false)));

    private final Map<HttpConnection, Long> idleTimers = new ConcurrentHashMap<>();
    private final Consumer<Exchange> handler;
    private final HttpServer server;

    Listener(int port, boolean tls, Consumer<Exchange> handler) {
        this.handler = handler;
        var options = new HttpServerOptions().setHttp2ClearTextEnabled(false);
        if (tls) {
            options.setSsl(true)
                    .setKeyCertOptions(new PfxOptions()
                            .setPath(Certificate.STORE.toString())
                            .setPassword(Certificate.PASSWORD));
        }
        server = VERTX.createHttpServer(options).requestHandler(this::accept);
        await(server.listen(port, "127.0.0.1"));
    }

    private void accept(HttpServerRequest request) {
        HttpConnection connection = request.connection();
        Long timer = idleTimers.remove(connection);
        if (timer != null) {
            VERTX.cancelTimer(timer);
        }
        request.response().bodyEndHandler(_ -> idleTimers.put(connection, closeLater(connection)));

        Map<String, String> headers = new TreeMap<>();
        request.headers()
                .forEach((name, value) -> headers.merge(name.toLowerCase(Locale.ROOT), value, (a, b) -> a + ", " + b));
        request.body().onSuccess(body -> {
            var received = new Received(request.method().name(), request.path(), headers, body.toString());
            var exchange = new Exchange(received, request.response());
            Thread.startVirtualThread(() -> handler.accept(exchange));
        });
    }

    private long closeLater(HttpConnection connection) {
        return VERTX.setTimer(KEEP_ALIVE_MILLIS, timer -> {
            if (idleTimers.remove(connection, timer)) {
                connection.close();
            }
        });
    }

    int port() {
        return server.actualPort();
    }

    /** Closes every connection too. */
    void close() {
        await(server.close());
    }

    private static void await(Future<?> step) {
        var _ = step.toCompletionStage()
                .toCompletableFuture()
                .orTimeout(Poll.PATIENCE.toSeconds(), TimeUnit.SECONDS)
                .join();
    }

    /** Self-signed, for 127.0.0.1 and localhost, and made on first use. */
    static final class Certificate {
        private static final String PASSWORD = "not-secret";
        private static final Path STORE = newFolder().resolve("engine.p12");
        static final Path PEM = STORE.resolveSibling("engine.pem");

        static {
            keytool("-genkeypair", "-keyalg", "EC", "-dname", "CN=engine", "-ext", "san=ip:127.0.0.1,dns:localhost");
            keytool("-exportcert", "-rfc", "-file", PEM.toString());
        }

        private Certificate() {}

        static Path writeKey(Path file) throws IOException, GeneralSecurityException {
            KeyStore store = KeyStore.getInstance(STORE.toFile(), PASSWORD.toCharArray());
            byte[] key = store.getKey(store.aliases().nextElement(), PASSWORD.toCharArray())
                    .getEncoded();
            String label = " PRIVATE KEY-----\n";
            return Files.writeString(
                    file, "-----BEGIN" + label + Base64.getMimeEncoder().encodeToString(key) + "\n-----END" + label);
        }

        private static Path newFolder() {
            try {
                return Files.createTempDirectory(Checkout.ROOT.resolve("e2e/target"), "certificate-");
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        private static void keytool(String... arguments) {
            List<String> line = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/keytool"));
            line.addAll(List.of(arguments));
            line.addAll(List.of("-keystore", STORE.toString(), "-storepass", PASSWORD));
            try (Command command = Command.program(line.toArray(String[]::new))) {
                assertThat(command.awaitExit()).as(command::output).isZero();
            }
        }
    }
}
