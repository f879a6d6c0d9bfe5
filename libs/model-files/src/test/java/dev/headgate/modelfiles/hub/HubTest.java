package dev.headgate.modelfiles.hub;

import static dev.headgate.modelfiles.hub.MockHub.COMMIT;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpHandler;
import dev.headgate.modelfiles.hub.MockHub.Request;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HubTest {
    private static final String WEIGHTS = "model.safetensors";
    private static final String LATER = "abcdef0123abcdef0123abcdef0123abcdef0123";

    @AutoClose
    final MockHub hub = new MockHub();

    @TempDir
    Path home;

    private final byte[] weights = new byte[100_000];
    private final ByteArrayOutputStream progress = new ByteArrayOutputStream();
    private final List<Duration> waits = new CopyOnWriteArrayList<>();
    private Map<String, String> environment;
    private Path repo;

    @BeforeEach
    void publish() {
        new Random(1).nextBytes(weights);
        hub.put(WEIGHTS, weights);
        List.of("config.json", "tokenizer.json", "tokenizer_config.json", "model.onnx", "pytorch_model.bin")
                .forEach(name -> hub.put(name, name.getBytes(UTF_8)));
        environment = hub.environment(home);
        repo = home.resolve("hub/models--acme--tiny");
    }

    @Test
    void fetchesOnlyWhatIsNeededIntoTheStandardLayout() throws IOException {
        Path snapshot = snapshot(true);

        assertThat(hub.downloads())
                .containsExactlyInAnyOrder("config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS);
        assertThat(snapshot).isEqualTo(repo.resolve("snapshots/" + COMMIT));
        assertThat(snapshot.resolve(WEIGHTS)).hasBinaryContent(weights);
        assertThat(Files.readSymbolicLink(snapshot.resolve(WEIGHTS)))
                .hasToString("../../blobs/" + MockHub.hex("SHA-256", weights));
        assertThat(Files.readString(repo.resolve("refs/main"))).isEqualTo(COMMIT);
        assertThat(repo.resolve(".no_exist/" + COMMIT + "/chat_template.jinja")).isEmptyFile();
    }

    @Test
    void cachedModelNeedsNoNetworkAndPrintsNothing() {
        Path snapshot = snapshot(true);
        hub.requests().clear();
        progress.reset();

        assertThat(snapshot(true)).isEqualTo(snapshot);
        assertThat(hub.requests()).isEmpty();
        assertThat(progress.size()).isZero();
    }

    @Test
    void cacheFilledByHuggingfaceHubNeedsNoNetwork() throws IOException {
        Path snapshot = cacheFromAnotherTool();
        Files.writeString(
                Files.createDirectories(repo.resolve("trees")).resolve(COMMIT + ".json"),
                "{\"files\": {\"config.json\": {}}}");

        assertThat(snapshot(true)).isEqualTo(snapshot);
        assertThat(hub.requests()).isEmpty();
    }

    @Test
    void cacheThatMayBeIncompleteIsCompletedAtItsOwnCommit() throws IOException {
        cacheFromAnotherTool();

        snapshot(true);

        assertThat(hub.downloads()).containsExactly("tokenizer_config.json");
        assertThat(hub.requests()).noneMatch(request -> request.path().endsWith("/main"));
    }

    @Test
    void cacheThatMayBeIncompleteIsUsedWhenTheHubIsDown() throws IOException {
        Path snapshot = cacheFromAnotherTool();
        hub.override(COMMIT, Retries.MAX_ATTEMPTS, status(503));

        assertThat(snapshot(true)).isEqualTo(snapshot);
        assertThat(progress.toString(UTF_8)).startsWith("Using the cached acme/tiny");
    }

    @Test
    void offlineModeUsesWhatIsCachedAndNamesWhatIsNot() {
        Path snapshot = snapshot(false);
        hub.requests().clear();
        environment.put("HF_HUB_OFFLINE", "1");

        assertThat(snapshot(false)).isEqualTo(snapshot);
        assertFails("the weights of acme/tiny", "HF_HUB_OFFLINE");
        assertThat(hub.requests()).isEmpty();
    }

    @Test
    void fetchesTheShardsThatTheIndexNames() {
        publishShards("{\"a\": \"part-1.safetensors\", \"b\": \"part-2.safetensors\"}");

        assertThat(snapshot(true).resolve("part-2.safetensors")).hasContent("two");
        assertThat(hub.downloads()).contains("part-1.safetensors").doesNotContain("consolidated.safetensors");
    }

    @Test
    void indexCannotNameAFileOutsideTheSnapshot() {
        publishShards("{\"a\": \"../part-1.safetensors\"}");

        assertFails("in the same folder");
    }

    @Test
    void repositoryWithoutSafetensorsFailsBeforeAnyDownload() {
        hub.remove(WEIGHTS);

        assertFails("has no safetensors weights");
        assertThat(hub.downloads()).isEmpty();
    }

    @Test
    void downloadSurvivesAnyNumberOfDropsWhileItAdvances() {
        hub.override(WEIGHTS, 9, exchange -> hub.sendFile(exchange, 10_000));

        assertThat(snapshot(true).resolve(WEIGHTS)).hasBinaryContent(weights);
        assertThat(hub.requests().getLast().range()).isEqualTo("bytes=90000-");
    }

    @Test
    void nextRunResumesAfterTheRetriesRanOut() {
        hub.override(WEIGHTS, 1, exchange -> hub.sendFile(exchange, 30_000));
        hub.override(WEIGHTS, Retries.MAX_ATTEMPTS - 1, status(503));
        assertFails("cannot download model.safetensors after 5 attempts", "HTTP 503");

        assertThat(snapshot(true).resolve(WEIGHTS)).hasBinaryContent(weights);
        assertThat(hub.requests().getLast().range()).isEqualTo("bytes=30000-");
    }

    @Test
    void serverThatIgnoresRangesRestartsTheFile() {
        hub.override(WEIGHTS, 1, exchange -> hub.sendFile(exchange, 30_000));
        hub.override(WEIGHTS, 1, exchange -> MockHub.send(exchange, 200, weights));

        assertThat(snapshot(true).resolve(WEIGHTS)).hasBinaryContent(weights);
        assertThat(hub.downloads()).filteredOn(WEIGHTS::equals).hasSize(2);
    }

    @Test
    void stalledBodyTimesOutAndResumes() {
        var release = new CompletableFuture<Void>();
        environment.put("HF_HUB_DOWNLOAD_TIMEOUT", "1");
        hub.override(WEIGHTS, 1, exchange -> {
            hub.sendFile(exchange, 30_000);
            release.join();
        });
        try {
            assertThat(snapshot(true).resolve(WEIGHTS)).hasBinaryContent(weights);
            assertThat(hub.requests().getLast().range()).isEqualTo("bytes=30000-");
        } finally {
            release.complete(null);
        }
    }

    @Test
    void damagedPartialFileIsReplaced() throws IOException {
        String name = MockHub.hex("SHA-256", weights) + BlobDownload.PARTIAL_SUFFIX;
        Files.write(Files.createDirectories(repo.resolve("blobs")).resolve(name), new byte[500]);

        assertThat(snapshot(true).resolve(WEIGHTS)).hasBinaryContent(weights);
    }

    @Test
    void deletingADamagedFileFromTheSnapshotFetchesItAgain() throws IOException {
        Path link = snapshot(true).resolve(WEIGHTS);
        Files.write(link, new byte[weights.length]);
        Files.delete(link);

        assertThat(snapshot(true).resolve(WEIGHTS)).hasBinaryContent(weights);
    }

    @ParameterizedTest
    @CsvSource({"model.safetensors", "config.json"})
    void contentWithTheWrongChecksumNeverEntersTheCache(String name) {
        hub.override(name, 2, exchange -> MockHub.send(exchange, 200, new byte[weights.length]));

        assertFails(name + " arrived twice with the wrong checksum");
        assertThat(repo.resolve("snapshots/" + COMMIT).resolve(name)).doesNotExist();
    }

    @ParameterizedTest
    @CsvSource({"401, needs HF_TOKEN", "403, accept its terms", "404, has no such model"})
    void refusalIsExplainedAndNotRetried(int code, String advice) {
        hub.override("main", 1, status(code));

        assertFails("HTTP " + code, advice);
        assertThat(hub.requests()).hasSize(1);
    }

    @Test
    void savedTokenGoesToTheHubButNotToStorage() throws IOException {
        Files.writeString(home.resolve("token"), "hf_example\n");
        try (var storage = new MockHub()) {
            storage.put(WEIGHTS, weights);
            hub.override(WEIGHTS, 1, redirectTo(storage.url()));

            assertThat(snapshot(true).resolve(WEIGHTS)).hasBinaryContent(weights);
            assertThat(hub.requests()).extracting(Request::authorization).containsOnly("Bearer hf_example");
            assertThat(storage.requests())
                    .singleElement()
                    .extracting(Request::authorization)
                    .isNull();
        }
    }

    @Test
    void redirectLoopEnds() {
        hub.override(WEIGHTS, 100, redirectTo(""));

        assertFails("redirects in a loop");
    }

    @Test
    void proxyIsUsedUnlessTheHostIsExempt() {
        try (var proxy = new MockHub()) {
            environment.put("HTTP_PROXY", proxy.url());
            proxy.override("main", 1, status(403));
            assertFails("HTTP 403");
            assertThat(hub.requests()).isEmpty();

            environment.put("NO_PROXY", ".internal, localhost");
            assertThat(snapshot(true).resolve(WEIGHTS)).exists();
            assertThat(proxy.requests()).hasSize(1);
        }
    }

    @Test
    void callerWithoutWeightsDoesNotWaitForThemAndOthersShareOneDownload() throws Exception {
        var started = new CompletableFuture<Void>();
        var release = new CompletableFuture<Void>();
        hub.override(WEIGHTS, 1, exchange -> {
            started.complete(null);
            release.join();
            hub.sendFile(exchange, weights.length);
        });
        try (var threads = Executors.newCachedThreadPool()) {
            var first = threads.submit(() -> snapshot(true));
            var second = threads.submit(() -> snapshot(true));
            try {
                started.get(1, TimeUnit.MINUTES);
                assertThat(snapshot(false).resolve(WEIGHTS)).doesNotExist();
            } finally {
                release.complete(null);
            }
            assertThat(first.get()).isEqualTo(second.get());
        }
        assertThat(hub.downloads()).doesNotHaveDuplicates();
    }

    @Test
    void callerThatWaitsForAnothersDownloadLearnsHowFarItIs() throws Exception {
        var halfSent = new CompletableFuture<Void>();
        var seenByWaiter = new CompletableFuture<Void>();
        hub.override(WEIGHTS, 1, exchange -> {
            hub.sendFile(exchange, weights.length / 2);
            halfSent.complete(null);
            seenByWaiter.join();
        });
        var shares = new ArrayList<Double>();
        try (var threads = Executors.newCachedThreadPool()) {
            var first = threads.submit(() -> newHub().snapshot(true, shares::add));
            try {
                halfSent.get(1, TimeUnit.MINUTES);
                var second = threads.submit(() -> newHub().snapshot(true, share -> {
                    if (share == 0.5) {
                        seenByWaiter.complete(null);
                    }
                }));
                seenByWaiter.get(1, TimeUnit.MINUTES);
                assertThat(second.get()).isEqualTo(first.get());
            } finally {
                seenByWaiter.complete(null);
            }
        }
        assertThat(shares).isSorted().startsWith(0.0).contains(0.5).endsWith(1.0);
    }

    @Test
    void unwritableCacheSaysWhatToSet() throws IOException {
        Files.writeString(home.resolve("hub"), "a file where the cache should be");

        assertFails("cannot store acme/tiny", "HF_HOME");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            main              | RateLimit   | "api";r=0;t=137     | 138
            model.safetensors | RateLimit   | "resolvers";r=0;t=0 | 1
            model.safetensors | Retry-After | 20                  | 21
            config.json       | Retry-After | soon                | 30
            """)
    void rateLimitIsWaitedOutAndCountsAsNoFailure(String name, String header, String value, int seconds) {
        int times = Retries.MAX_ATTEMPTS + 1;
        hub.override(name, times, rateLimit(header, value));

        assertThat(snapshot(true).resolve(WEIGHTS)).hasBinaryContent(weights);
        assertThat(waits).hasSize(times).containsOnly(Duration.ofSeconds(seconds));
        assertThat(progress.toString(UTF_8)).contains("Waiting " + seconds + " s", "set HF_TOKEN");
    }

    @Test
    void rateLimitThatNeverLiftsEndsTheStartAfterFourWindows() {
        hub.override(WEIGHTS, 100, rateLimit("RateLimit", "\"resolvers\";r=0;t=300"));

        assertFails("cannot download model.safetensors", "HTTP 429", "set HF_TOKEN");
        assertThat(waits).hasSize(4);
    }

    @Test
    void cachedModelDoesNotWaitForARateLimit() throws IOException {
        Path snapshot = cacheFromAnotherTool();
        hub.override(COMMIT, 1, rateLimit("Retry-After", "200"));

        assertThat(snapshot(true)).isEqualTo(snapshot);
        assertThat(progress.toString(UTF_8)).startsWith("Using the cached acme/tiny");
        assertThat(waits).isEmpty();
    }

    @Test
    void hostsWithTheirOwnCachesAgreeOnAPinnedCommitWhileMainMoves() {
        Path first = snapshot(true);
        hub.commit("main", LATER, WEIGHTS, "retrained".getBytes(UTF_8));
        environment = hub.environment(home.resolve("another host"));

        assertThat(snapshot(true).resolve(WEIGHTS)).hasContent("retrained");
        assertThat(newHub(COMMIT).snapshot(true).resolve(WEIGHTS)).hasSameBinaryContentAs(first.resolve(WEIGHTS));
        assertThat(snapshot(true)).hasFileName(LATER);
    }

    @ParameterizedTest
    @CsvSource({"v1.0", "refs/pr/7"})
    void namedRevisionHasARefOfItsOwnAndIsCached(String revision) {
        hub.commit(revision, LATER, WEIGHTS, "retrained".getBytes(UTF_8));

        assertThat(newHub(revision).snapshot(true).resolve(WEIGHTS)).hasContent("retrained");
        assertThat(repo.resolve("refs/" + revision)).hasContent(LATER);
        assertThat(repo.resolve("refs/main")).doesNotExist();
        hub.requests().clear();
        assertThat(newHub(revision).snapshot(true)).hasFileName(LATER);
        assertThat(hub.requests()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"v9, no revision v9", LATER + ", no revision " + LATER, "../main, is not the name of a branch"})
    void revisionThatDoesNotExistIsNamed(String revision, String message) {
        assertThatThrownBy(() -> newHub(revision).snapshot(true)).hasMessageContaining(message);
    }

    @Test
    void shardsDownloadSeveralAtOnce() {
        var open = new AtomicInteger();
        var peak = new AtomicInteger();
        var full = new CompletableFuture<Void>();
        List<String> shards = publishShards(2 * ParallelDownload.CONNECTIONS + 1);
        shards.forEach(shard -> hub.override(shard, 1, exchange -> {
            if (peak.accumulateAndGet(open.incrementAndGet(), Math::max) == ParallelDownload.CONNECTIONS) {
                full.complete(null);
            }
            full.completeOnTimeout(null, 20, TimeUnit.SECONDS).join();
            open.decrementAndGet();
            hub.sendFile(exchange, Integer.MAX_VALUE);
        }));

        Path snapshot = snapshot(true);

        assertThat(peak).hasValue(ParallelDownload.CONNECTIONS);
        assertThat(shards)
                .allSatisfy(shard -> assertThat(snapshot.resolve(shard)).hasContent(shard));
    }

    @Test
    void shardsWithTheSameContentShareOneDownload() {
        List<String> shards = publishShards(2);
        shards.forEach(shard -> hub.put(shard, weights));

        assertThat(snapshot(true).resolve(shards.getLast())).hasBinaryContent(weights);
        assertThat(hub.downloads()).filteredOn(shards::contains).hasSize(1);
    }

    @Test
    @Timeout(20)
    void shardThatIsRefusedEndsTheOthersAndALaterRunResumes() {
        List<String> shards = publishShards(2);
        var started = new CompletableFuture<Void>();
        var release = new CompletableFuture<Void>();
        hub.override(shards.getFirst(), 1, exchange -> {
            hub.sendFile(exchange, 3);
            started.complete(null);
            release.join();
        });
        hub.override(shards.getLast(), 1, exchange -> {
            started.join();
            status(403).handle(exchange);
        });
        try {
            assertFails("HTTP 403");
        } finally {
            release.complete(null);
        }

        assertThat(snapshot(true).resolve(shards.getFirst())).hasContent(shards.getFirst());
    }

    @Test
    void templateForToolsIsFetchedFromItsFolder() {
        hub.put(Hub.TOOL_TEMPLATE, "tools".getBytes(UTF_8));
        hub.put(Hub.TEMPLATE_FOLDER + "/rag.jinja", "rag".getBytes(UTF_8));

        assertThat(snapshot(false).resolve(Hub.TOOL_TEMPLATE)).hasContent("tools");
        assertThat(hub.downloads()).doesNotContain("rag.jinja");
    }

    @Test
    void adapterRepositoryIsCalledOne() {
        hub.remove("config.json");
        hub.put("adapter_config.json", "{}".getBytes(UTF_8));

        assertFails("acme/tiny is a LoRA adapter");
    }

    private Path snapshot(boolean withWeights) {
        return newHub().snapshot(withWeights);
    }

    private Hub newHub() {
        return newHub(Hub.MAIN);
    }

    private Hub newHub(String revision) {
        var out = new PrintStream(progress, true, UTF_8);
        return new Hub(MockHub.MODEL, revision, environment, out, new Retries(waits::add, out::println));
    }

    private void assertFails(String... fragments) {
        assertThatThrownBy(() -> snapshot(true))
                .isInstanceOf(HubException.class)
                .hasMessageContainingAll(fragments);
    }

    private Path cacheFromAnotherTool() throws IOException {
        Files.writeString(Files.createDirectories(repo.resolve("refs")).resolve("main"), COMMIT);
        Path snapshot = Files.createDirectories(repo.resolve("snapshots/" + COMMIT));
        for (String name : List.of("config.json", "tokenizer.json", WEIGHTS)) {
            Files.writeString(snapshot.resolve(name), name);
        }
        return snapshot;
    }

    private void publishShards(String weightMap) {
        hub.remove(WEIGHTS);
        hub.put(WeightFiles.INDEX, ("{\"weight_map\": " + weightMap + "}").getBytes(UTF_8));
        hub.put("part-1.safetensors", "one".getBytes(UTF_8));
        hub.put("part-2.safetensors", "two".getBytes(UTF_8));
        hub.put("consolidated.safetensors", weights);
    }

    /** Each holds its own name. */
    private List<String> publishShards(int count) {
        List<String> shards = IntStream.range(0, count)
                .mapToObj(i -> "shard-" + i + ".safetensors")
                .toList();
        publishShards(shards.stream()
                .map(shard -> "\"" + shard + "\": \"" + shard + "\"")
                .collect(Collectors.joining(", ", "{", "}")));
        shards.forEach(shard -> hub.put(shard, shard.getBytes(UTF_8)));
        return shards;
    }

    private static HttpHandler rateLimit(String header, String value) {
        return exchange -> {
            exchange.getResponseHeaders().set(header, value);
            status(429).handle(exchange);
        };
    }

    private static HttpHandler status(int code) {
        return exchange -> MockHub.send(exchange, code, new byte[0]);
    }

    private static HttpHandler redirectTo(String origin) {
        return exchange -> {
            exchange.getResponseHeaders().set("Location", origin + exchange.getRequestURI());
            status(302).handle(exchange);
        };
    }
}
