package dev.headgate.e2e.release;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.engines.Answer;
import dev.headgate.e2e.engines.FakeVllm;
import dev.headgate.e2e.engines.Words;
import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Namespace;
import dev.headgate.e2e.harness.Poll;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the Compose file's services without Docker: namespaces stand in for the containers, and the archive for the image. */
class ComposeTest {
    private static final List<String> ROLES = List.of("prefill", "decode", "router");
    private static final String API_KEY = "key-of-the-client";
    private static final String ADMIN_KEY = "key-of-the-admin";

    private final JsonNode services = servicesOf("compose.yaml", "");

    private final String dockerfile = Files.readString(Checkout.ROOT.resolve("docker/Dockerfile"));

    ComposeTest() throws IOException {}

    private static JsonNode servicesOf(String file, String engines) {
        return Json.parse(Archive.run(
                        "env",
                        "HEADGATE_CLUSTER_SECRET=secret-of-the-cluster",
                        "HEADGATE_API_KEY=" + API_KEY,
                        "HEADGATE_ADMIN_KEY=" + ADMIN_KEY,
                        "HEADGATE_WORKER_URLS=" + engines,
                        "GRAFANA_PASSWORD=password",
                        "docker-compose",
                        "--env-file=/dev/null",
                        "--file=" + Checkout.ROOT.resolve("docker/" + file),
                        "config",
                        "--format=json"))
                .get("services");
    }

    @Test
    void theRouterAloneServesAnEngineWithNoModelOfItsOwn(@TempDir Path folder) throws IOException {
        try (FakeVllm engine = new FakeVllm().start()) {
            JsonNode service = servicesOf(
                            "compose.engines.yaml", "localhost:" + engine.url().getPort())
                    .get("router");
            Endpoint router = Endpoint.free();
            List<String> line = new ArrayList<>(List.of("env", "-i", "PATH=/usr/bin:/bin", "HOME=" + folder));
            service.get("environment").forEachEntry((name, value) -> line.add(name + "=" + value.asText()));
            line.add(Archive.unpackInto(folder).resolve("bin/headgate").toString());
            words(service.get("command"))
                    .forEach(word -> line.add(word.replace("/var/lib/headgate", folder.toString())));
            line.add(router.portFlag());
            try (Command process = Command.program(line.toArray(String[]::new))) {
                Poll.eventually(
                        () -> assertThat(router.isHealthy()).as(process::output).isTrue());
                Answer answer = Answer.of(
                        Answer.post(router.withKey(API_KEY), "/v1/completions", "{prompt:'a', max_tokens:3}"));
                assertThat(answer.text()).isEqualTo(Words.completion("a", 3));
            }
        }
    }

    @Test
    void onlyTheRouterAndGrafanaArePublishedAndOnLoopback() {
        assertThat(services.propertyStream()
                        .filter(service -> service.getValue().has("ports"))
                        .map(Map.Entry::getKey))
                .containsExactlyInAnyOrder("router", "grafana");
        assertThat(services.findValuesAsText("host_ip")).containsExactly("127.0.0.1", "127.0.0.1");
    }

    @Test
    void theServicesTurnHealthyAndAnswer(@TempDir Path folder) throws IOException {
        Path release = Archive.unpackInto(folder);
        Archive.copyModelInto(folder.resolve("volumes/models"));
        Path hosts = Files.writeString(
                folder.resolve("hosts"), "127.0.0.1 localhost\n10.9.0.1 prefill\n10.9.0.2 decode\n10.9.0.3 router\n");
        try (var prefill = new Namespace("10.9.0.1", null);
                var decode = new Namespace("10.9.0.2", prefill);
                var router = new Namespace("10.9.0.3", prefill)) {
            prefill.link(decode, "first", "10.9.1");
            prefill.link(router, "second", "10.9.2");
            decode.link(router, "third", "10.9.3");
            List<Namespace> containers = List.of(prefill, decode, router);
            Map<String, Runnable> probes = new LinkedHashMap<>();
            for (String role : ROLES) {
                Namespace container = containers.get(ROLES.indexOf(role));
                JsonNode service = services.get(role);
                List<String> inside = enter(container, folder.resolve(role + "-root"), release, hosts, service);
                Command process = container.start(Namespace.joined(
                        inside,
                        Stream.concat(
                                        words(Json.parse(
                                                instructions("ENTRYPOINT").getLast())),
                                        words(service.get("command")))
                                .toArray(String[]::new)));
                assertThat(service.at("/healthcheck/test/0").asText()).isEqualTo("CMD");
                probes.put(role, () -> {
                    assertThat(process.isAlive()).as(process::output).isTrue();
                    container.run(Namespace.joined(
                            inside,
                            words(service.at("/healthcheck/test")).skip(1).toArray(String[]::new)));
                });
            }
            probes.values().forEach(probe -> Poll.eventually(Stack.START_LIMIT, probe));

            String question = "Hello. ".repeat(40) + "What is the capital of France?";
            assertThat(ask(
                                    router,
                                    API_KEY,
                                    "/v1/chat/completions",
                                    "--json",
                                    "{\"messages\": [{\"role\": \"user\", \"content\": \"" + question
                                            + "\"}], \"temperature\": 0}")
                            .at("/choices/0/message/content")
                            .asText())
                    .contains("Paris");
            Poll.eventually(() -> assertThat(ask(router, ADMIN_KEY, "/status").findValuesAsText("kv_transport"))
                    .containsExactly("shm"));
        }
    }

    /** Lays out a container's files, and returns what runs a command among them, with its variables. */
    private List<String> enter(Namespace container, Path root, Path release, Path hosts, JsonNode service)
            throws IOException {
        for (String own : List.of("tmp", "var/lib/headgate")) {
            Files.createDirectories(root.resolve(own));
        }
        for (String system : List.of("/bin", "/lib", "/lib64", "/usr", "/etc", "/dev", "/proc", "/sys")) {
            if (Files.exists(Path.of(system))) {
                mount(container, Path.of(system), root, system);
            }
        }
        container.run("mount", "--bind", hosts.toString(), root + "/etc/hosts");
        mount(container, release, root, "/opt/headgate");
        for (JsonNode volume : service.get("volumes")) {
            mount(
                    container,
                    Files.createDirectories(root.resolveSibling(
                            "volumes/" + volume.get("source").asText())),
                    root,
                    volume.get("target").asText());
        }
        List<String> line = new ArrayList<>(List.of(
                "chroot",
                root.toString(),
                "env",
                "-i",
                "--chdir=" + instructions("WORKDIR").getLast()));
        instructions("ENV").forEach(variable -> line.add(variable.replace("$PATH", "/usr/bin:/bin")));
        service.get("environment").forEachEntry((name, value) -> line.add(name + "=" + value.asText()));
        return line;
    }

    private static void mount(Namespace container, Path source, Path root, String target) throws IOException {
        container.run(
                "mount",
                "--rbind",
                source.toString(),
                Files.createDirectories(Path.of(root + target)).toString());
    }

    private List<String> instructions(String name) {
        return dockerfile
                .lines()
                .filter(line -> line.startsWith(name + " "))
                .map(line -> line.substring(name.length() + 1))
                .toList();
    }

    private static Stream<String> words(JsonNode list) {
        return list.valueStream().map(JsonNode::asText);
    }

    private static JsonNode ask(Namespace from, String key, String path, String... options) {
        return Json.parse(from.run(Namespace.joined(
                List.of(
                        "curl",
                        "--silent",
                        "--fail-with-body",
                        "--noproxy",
                        "*",
                        "--oauth2-bearer",
                        key,
                        "http://10.9.0.3:30000" + path),
                options)));
    }
}
