package dev.headgate.e2e.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Namespace;
import dev.headgate.e2e.harness.Poll;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Signal;
import dev.headgate.e2e.harness.Stack;
import dev.headgate.e2e.harness.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Workers that are found by name, shared by two routers, and reached over TLS. */
class HostsTest {
    private static final Request REQUEST =
            Request.completion(Fixture.randomPrompt(1, 100)).exactly(8);

    @TempDir
    Path folder;

    @Test
    void routersFollowANameAndSeeEachOthersWork() throws IOException {
        Path hosts = Files.writeString(folder.resolve("hosts"), "127.0.0.1 localhost\n127.0.0.2 decode.test\n");
        try (var cluster = new Cluster(folder)) {
            Cluster.Service prefill =
                    cluster.start("prefill", "--initial-prefill-rate=100", "--chunked-prefill-size=4096");
            int port = Endpoint.free().url().getPort();
            cluster.start("decode", "--host=127.0.0.2", "--port=" + port);
            cluster.start("decode", "--host=127.0.0.3", "--port=" + port);
            List<Endpoint> routers = Stream.generate(() -> cluster.start(
                            Map.of("HEADGATE_JAVA_OPTS", "-Djdk.net.hosts.file=" + hosts),
                            "router",
                            prefill.flag(),
                            "--decode=decode.test:" + port))
                    .limit(2)
                    .toList()
                    .stream()
                    .map(router -> router.awaitReady().endpoint())
                    .toList();
            routers.forEach(router -> router.awaitState(prefill, "ready"));

            // Frozen, decode holds the prompt back from prefill, which stays booked for it.
            ProcessHandle frozen = cluster.services().get(1).command().process();
            Signal.STOP.send(frozen);
            Call booked = routers.getFirst()
                    .send(Request.completion(Fixture.randomPrompt(2, 1000)).exactly(1));
            try {
                Poll.eventually(() -> assertThat(routers.getLast()
                                .get("/status")
                                .json()
                                .get("backlog_seconds")
                                .asDouble())
                        .isGreaterThan(5));
            } finally {
                Signal.CONT.send(frozen);
            }
            booked.reply();
            Reply expected = routers.getLast().complete(REQUEST);

            // Twice, since the first move may happen to come as a long-kept answer expires.
            for (String address : List.of("127.0.0.3", "127.0.0.2")) {
                Files.writeString(hosts, "127.0.0.1 localhost\n" + address + " decode.test\n");
                for (Endpoint router : routers) {
                    // Sooner than the JDK would ask again by default.
                    Poll.eventually(
                            Duration.ofSeconds(15),
                            () -> assertThat(router.status().workers("decode"))
                                    .map(worker -> worker.url().getHost() + " " + worker.state())
                                    .containsExactly(address + " ready"));
                    assertThat(router.complete(REQUEST).output()).isEqualTo(expected.output());
                    router.assertHandedOver("shm");
                }
            }
        }
    }

    @Test
    void servicesSpeakTlsAndTrustOnlyTheClustersAuthority() {
        certificate("ca", null);
        certificate("worker", "ca");
        certificate("stranger", null);
        String authority = "--cluster-ca=" + folder.resolve("ca.pem");
        try (var cluster = new Cluster(folder)) {
            List<Cluster.Service> workers = List.of(
                    cluster.start("prefill", tls("worker", authority)),
                    cluster.start("decode", tls("worker", authority, "--kv-transport=http2")));
            Cluster.Service router = cluster.start(
                            "router",
                            authority,
                            "--prefill=" + https(workers.get(0).endpoint()),
                            "--decode=" + https(workers.get(1).endpoint()))
                    .awaitReady();
            Endpoint stranger =
                    cluster.start("decode", tls("stranger", authority)).endpoint();
            router.endpoint()
                    .post("/workers", "{\"role\": \"decode\", \"url\": \"" + https(stranger) + "\"}")
                    .response();
            Poll.eventually(() -> assertThat(router.command().output())
                    .contains(https(stranger) + ": its TLS certificate is not trusted"));
            assertThat(router.endpoint().status().workers())
                    .map(Status.Worker::state)
                    .containsExactly("ready", "ready", "starting");

            assertThat(router.endpoint().complete(REQUEST).completionTokens()).isEqualTo(8);

            Poll.eventually(() -> assertThat(
                            router.endpoint().status().workers("decode").getFirst())
                    .matches(decode -> decode.kvBytesRead() > 0 && decode.locallyPrefilledTokens() == 0));
            assertThat(workers).noneMatch(worker -> worker.endpoint().isHealthy());
            assertThat(router.endpoint().get("/prometheus/targets").json().findValuesAsText("__scheme__"))
                    .containsExactly("https", "https", "https");
        }
    }

    @Test
    void serveOffersThePublicPortOverTls() {
        certificate("ca", null);
        certificate("public", "ca");
        try (Stack stack = Stack.launch(Fixture.LLAMA.folder(), tls("public"))) {
            Poll.eventually(() ->
                    assertThat(stack.command().output()).contains("Headgate is ready at " + https(stack.router())));

            assertThat(run(
                            "curl",
                            "--silent",
                            "--fail",
                            "--noproxy",
                            "*",
                            "--cacert",
                            folder.resolve("ca.pem").toString(),
                            https(stack.router()) + "/v1/completions",
                            "--json",
                            "{\"prompt\": [1, 2], \"max_tokens\": 3, \"ignore_eos\": true, \"stream\": true}"))
                    .contains("[DONE]");
            assertThat(stack.router().isHealthy()).isFalse();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "one.pem, two.key, is not the key of", "one.key, one.key, holds no PEM certificate",
        "one.pem, one.pem, holds no unencrypted PEM private key", "absent, one.key, is not a file that can be read"
    })
    void filesThatCannotWorkAreNamed(String certificate, String key, String reason) {
        certificate("one", null);
        certificate("two", null);
        try (Stack stack = Stack.launch(
                Fixture.LLAMA.folder(),
                "--ssl-certfile=" + folder.resolve(certificate),
                "--ssl-keyfile=" + folder.resolve(key))) {
            assertThat(stack.command().awaitExit()).isEqualTo(2);
            assertThat(stack.command().output().lines())
                    .singleElement()
                    .asString()
                    .contains(reason);
        }
    }

    private static String https(Endpoint endpoint) {
        return "https://" + endpoint.url().getAuthority();
    }

    private String[] tls(String name, String... more) {
        return Namespace.joined(
                List.of(
                        "--ssl-certfile=" + folder.resolve(name + ".pem"),
                        "--ssl-keyfile=" + folder.resolve(name + ".key")),
                more);
    }

    /** Only the public one names an address. */
    private void certificate(String name, String signer) {
        List<String> line = new ArrayList<>(List.of(
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-noenc",
                "-subj",
                "/CN=" + name,
                "-keyout",
                folder.resolve(name + ".key").toString(),
                "-out",
                folder.resolve(name + ".pem").toString()));
        if (signer != null) {
            line.addAll(List.of(
                    "-CA",
                    folder.resolve(signer + ".pem").toString(),
                    "-CAkey",
                    folder.resolve(signer + ".key").toString()));
        }
        if (name.equals("public")) {
            line.addAll(List.of("-addext", "subjectAltName=IP:127.0.0.1"));
        }
        run(line.toArray(String[]::new));
    }

    private static String run(String... line) {
        try (Command command = Command.program(line)) {
            assertThat(command.awaitExit()).as(command::output).isZero();
            return command.output();
        }
    }
}
