package dev.headgate.e2e.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Cluster.Service;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Poll;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Request;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class UpgradeTest {
    private static final int CLIENTS = 4;

    private final AtomicInteger served = new AtomicInteger();
    private volatile boolean replaced;

    @Test
    void everyWorkerIsReplacedUnderLoadAndNoRequestFails(@TempDir Path shmFolder) throws Exception {
        try (var cluster = new Cluster(shmFolder);
                ExecutorService clients = Executors.newFixedThreadPool(CLIENTS)) {
            List<Service> old = Stream.of("prefill", "prefill", "decode", "decode")
                    .map(cluster::start)
                    .toList();
            Endpoint router = cluster.start("router", workers(old, "prefill"), workers(old, "decode"))
                    .awaitReady()
                    .endpoint();
            List<Future<?>> load = new ArrayList<>();
            try {
                for (int client = 0; client < CLIENTS; client++) {
                    Request request = Request.completion(Fixture.randomPrompt(client, 300))
                            .exactly(100)
                            .streamed(true);
                    Reply.Output expected = router.complete(request).output();
                    load.add(clients.submit(() -> repeat(router, request, expected)));
                }
                for (Service worker : old) {
                    worker.command().terminate();
                    worker.command().awaitExit();
                    Poll.eventually(
                            () -> assertThat(router.get("/status").json().findValues("problem"))
                                    .anyMatch(JsonNode::isTextual));
                    Service successor =
                            cluster.start(worker.role(), worker.endpoint().portFlag());
                    Poll.eventually(() -> assertThat(router.status().workers())
                            .anyMatch(listed -> listed.pid()
                                            == successor.command().process().pid()
                                    && listed.state().equals("ready")));
                }
                int before = served.get();
                Poll.eventually(() -> assertThat(served).hasValueGreaterThan(before + CLIENTS));
            } finally {
                replaced = true;
                for (Future<?> client : load) {
                    client.get();
                }
            }

            assertThat(router.get("/status").json().findValues("problem"))
                    .hasSize(4)
                    .allMatch(JsonNode::isNull);
            assertThat(router.status().workers("decode"))
                    .anyMatch(worker -> worker.kvBytesRead() > 0)
                    .allMatch(worker -> worker.locallyPrefilledTokens() == 0);
        }
    }

    @Test
    void aWorkerOfAnotherModelIsShownAndNotUsed(@TempDir Path shmFolder) {
        try (var cluster = new Cluster(shmFolder)) {
            Service stranger = cluster.start("decode", "--model-path=" + Fixture.QWEN2.folder())
                    .awaitReady();
            Endpoint router = cluster.start("router", stranger.flag()).endpoint();

            Poll.eventually(() -> {
                assertThat(router.isHealthy()).isFalse();
                assertThat(cluster.services().getLast().command().output()).contains("is down: its config.json");
            });
            assertThat(router.get("/status").json().at("/workers/0/problem").asText())
                    .contains("config.json");
        }
    }

    private void repeat(Endpoint router, Request request, Reply.Output expected) {
        while (!replaced) {
            // A new salt, so that every request has pages to hand over.
            assertThat(router.complete(request.with("cache_salt", "salt " + System.nanoTime()))
                            .output())
                    .isEqualTo(expected);
            served.incrementAndGet();
        }
    }

    private static String workers(List<Service> services, String role) {
        return services.stream()
                .filter(service -> service.role().equals(role))
                .map(service -> service.endpoint().url().toString())
                .collect(Collectors.joining(",", "--" + role + "=", ""));
    }
}
