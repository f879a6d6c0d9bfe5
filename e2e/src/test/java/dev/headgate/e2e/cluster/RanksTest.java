package dev.headgate.e2e.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Poll;
import dev.headgate.e2e.harness.Reply;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Workers of several ranks, as real processes. */
class RanksTest {
    private static final List<String> TRANSPORTS = List.of("shm", "http2", "ucx");

    @TempDir
    Path folder;

    /** Each fixture runs at all three sizes. Together they take every pair of unequal ones. */
    @ParameterizedTest
    @CsvSource({"LLAMA, 1 4 2, 0", "QWEN2, 4 2 1, 1", "QWEN3, 4 1 2, 2", "DEEPSEEK_V4, 2 4 1, 0"})
    void theFixturesPassAcrossUnequalSizes(Fixture fixture, String chain, int firstTransport) {
        List<Integer> sizes = Stream.of(chain.split(" ")).map(Integer::valueOf).toList();
        List<Long> bytesRead = new ArrayList<>();
        try (var cluster = new Cluster(folder)) {
            Endpoint router =
                    cluster.start("router", "--model-path=" + fixture.folder()).endpoint();
            for (int i = 0; i + 1 < sizes.size(); i++) {
                String transport = TRANSPORTS.get((i + firstTransport) % 3);
                int decodeSize = sizes.get(i + 1);
                List<Cluster.Service> pair = List.of(
                        start(cluster, "prefill", fixture, sizes.get(i), transport),
                        start(cluster, "decode", fixture, decodeSize, transport));
                pair.forEach(worker -> router.addWorker(worker.awaitReady()));
                Poll.eventually(() -> assertThat(router.isHealthy()).isTrue());

                fixture.cases().forEach(expected -> expected.check(router, false));

                router.assertHandedOver(transport);
                assertThat(router.get("/status").json().findValuesAsText("tp_size"))
                        .containsExactly("" + sizes.get(i), "" + decodeSize);
                bytesRead.add(router.status().decode().kvBytesRead());
                pair.forEach(router::removeWorker);
                pair.forEach(worker -> worker.command().kill());
            }
        }
        assertThat(bytesRead).containsOnly(bytesRead.getFirst());
    }

    private static Cluster.Service start(Cluster cluster, String role, Fixture fixture, int ranks, String transport) {
        return cluster.start(
                role,
                "--model-path=" + fixture.folder(),
                "--dtype=float32",
                "--kv-cache-dtype=float32",
                "--tp-size=" + ranks,
                "--kv-transport=" + transport,
                "--max-running-requests=8");
    }

    @ParameterizedTest
    @EnumSource(names = {"LLAMA", "DEEPSEEK_V4"})
    void theTiersHoldOneCopyWhichAnotherSizeCanLoad(Fixture fixture) {
        Fixture.Case longest = Collections.max(
                fixture.cases(), Comparator.comparingInt(one -> one.promptIds().size()));
        List<Long> stored = new ArrayList<>();
        for (int ranks : new int[] {4, 2}) {
            try (Stack stack = Stack.serve(
                    fixture.folder(),
                    "--tp-size=" + ranks,
                    "--dtype=float32",
                    "--kv-cache-dtype=float32",
                    "--max-running-requests=8",
                    "--hicache-size=200MB",
                    "--hicache-dir=" + folder)) {
                Reply first = longest.check(stack.router(), false);
                assertThat(stack.prefill().loadedTokens("disk")).isEqualTo(first.cachedTokens());
                assertThat(first.cachedTokens() > 0).isEqualTo(ranks == 2);
                Poll.eventually(() -> {
                    stack.router().flush("device");
                    assertThat(longest.check(stack.router(), false).cachedTokens())
                            .isPositive();
                    assertThat(stack.prefill().loadedTokens("host")
                                    + stack.decode().loadedTokens("host"))
                            .isPositive();
                });
                stack.command().terminate();
                stack.command().awaitExit();
            }
            stored.add(storedBytes());
        }
        assertThat(stored).containsOnly(stored.getFirst());
    }

    private long storedBytes() {
        try (Stream<Path> files = Files.walk(folder)) {
            return files.filter(file -> file.toString().endsWith(".kv"))
                    .mapToLong(file -> file.toFile().length())
                    .sum();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
