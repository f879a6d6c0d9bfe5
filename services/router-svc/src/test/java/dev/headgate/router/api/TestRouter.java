package dev.headgate.router.api;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.net.Wire;
import dev.headgate.router.cluster.Directory;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.workers.Listing;
import dev.headgate.router.workers.Worker;
import dev.headgate.router.workers.WorkerKind;
import dev.headgate.router.workers.headgate.HeadgateWorker;
import io.quarkus.test.junit.QuarkusTestProfile;
import io.restassured.RestAssured;
import jakarta.annotation.PreDestroy;
import jakarta.enterprise.inject.Alternative;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Inject;
import jakarta.inject.Singleton;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpHeaders;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;

/** The whole router, on a network that opens no socket, so that the workers' addresses are only names. */
@Singleton
public class TestRouter {
    public static final Path FIXTURE = Path.of(System.getProperty("headgate.root"), "fixtures", "llama");
    public static final String WORKER = "{'url': 'Worker.test:1/', 'role': 'decode'}";

    public static final Listing LISTED = new Listing(URI.create("http://worker.test:1"), WorkerKind.DECODE, null, null);

    public static class WithoutKeys implements QuarkusTestProfile {
        @Override
        public Set<Class<?>> getEnabledAlternatives() {
            return Set.of(SilentNetwork.class, Open.class);
        }
    }

    /** Its keys are {@code api} and {@code admin}, and its model is for ever loading. */
    public static class WithKeys implements QuarkusTestProfile {
        @Override
        public Set<Class<?>> getEnabledAlternatives() {
            return Set.of(SilentNetwork.class, Closed.class);
        }
    }

    @Alternative
    @Singleton
    public static class SilentNetwork {
        public final List<Wire.Listener> streams = new CopyOnWriteArrayList<>();

        @Produces
        @Singleton
        Worker.Factory workers(VertxLoop loop) {
            return HeadgateWorker.factory(
                    loop,
                    (_, _, listener) -> {
                        streams.add(listener);
                        return new SilentWire();
                    },
                    1);
        }
    }

    @Alternative
    @Singleton
    static class Open {
        @Produces
        @Singleton
        Settings settings() {
            String[] flags = {
                "--model-path=" + FIXTURE,
                "--served-model-name=fixtures/llama",
                "--served-model-name=second",
                "--max-queued-requests=8",
                "--max-running-requests=8"
            };
            return Settings.parse(Role.ROUTER, flags, Map.of());
        }
    }

    @Alternative
    @Singleton
    static class Closed {
        @Produces
        @Singleton
        Settings settings() {
            String[] flags = {"--model-path=" + FIXTURE, "--api-key=api", "--admin-key=admin"};
            return Settings.parse(Role.ROUTER, flags, Map.of());
        }

        /** Not a singleton, so the loader fills a registry that no route reads. */
        @Produces
        ModelRegistry models() {
            return new ModelRegistry(Map.of());
        }
    }

    public record SilentWire() implements Wire {
        @Override
        public void send(byte[] frame) {}

        @Override
        public void close() {}
    }

    public record Answer(int status, HttpHeaders headers, JsonNode body) {
        public String summary() {
            return (status + " " + body.at("/error/code").asText("")
                            + body.path("state").asText(""))
                    .strip();
        }

        public String header(String name) {
            return headers.firstValue(name).orElse(null);
        }

        public JsonNode json() {
            assertThat(status).as("%s", body).isEqualTo(200);
            assertThat(header("content-type")).isEqualTo("application/json");
            return body;
        }

        /** Asserts OpenAI's error body, and returns its message. */
        public String assertError(int expected, String code, String param) {
            assertThat(summary()).as("%s", body).isEqualTo(expected + " " + code);
            assertThat(header("content-type")).isEqualTo("application/json");
            assertThat(header("x-request-id")).isNotBlank();
            JsonNode error = body.get("error");
            assertThat(error.fieldNames()).toIterable().containsExactly("message", "type", "param", "code");
            assertThat(error.get("param").textValue()).isEqualTo(param);
            assertThat(error.get("message").textValue()).isNotBlank().hasSizeLessThan(300);
            return error.get("message").textValue();
        }
    }

    private final HttpClient client = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();

    @Inject
    Pools pools;

    @Inject
    Directory directory;

    @Inject
    VertxLoop loop;

    @PreDestroy
    void close() {
        client.shutdownNow();
    }

    public Answer get(String path, String... headers) throws Exception {
        return call("GET", path, "", headers);
    }

    /** Single quotes in {@code body} stand for double ones. */
    public Answer call(String method, String path, String body, String... headers) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + RestAssured.port + path))
                .timeout(Duration.ofSeconds(30))
                .method(method, BodyPublishers.ofString(body.replace('\'', '"')));
        if (headers.length > 0) {
            request.headers(headers);
        }
        var response = client.send(request.build(), BodyHandlers.ofString());
        return new Answer(response.statusCode(), response.headers(), new JsonMapper().readTree(response.body()));
    }

    public <T> T onLoop(Function<Directory, T> work) throws Exception {
        return CompletableFuture.supplyAsync(() -> work.apply(directory), loop).get(30, SECONDS);
    }

    public void removeWorkers() throws Exception {
        onLoop(_ -> {
            directory.snapshot().forEach(worker -> directory.remove(worker.url()));
            return null;
        });
    }
}
