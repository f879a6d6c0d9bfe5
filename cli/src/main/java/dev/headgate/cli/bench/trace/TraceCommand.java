package dev.headgate.cli.bench.trace;

import static dev.headgate.cli.bench.BenchException.requireRange;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.headgate.cli.bench.BenchException;
import dev.headgate.cli.bench.Benchmark;
import dev.headgate.cli.bench.KvTransferStats;
import dev.headgate.cli.bench.Server;
import dev.headgate.cli.bench.ServerOptions;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code headgate bench trace}. */
@Command(
        name = "headgate bench trace",
        description = "Replay a trace in Mooncake's format, and report the cache's hit ratio beside the ideal.",
        sortOptions = false,
        abbreviateSynopsis = true,
        usageHelpWidth = 110)
public final class TraceCommand implements Benchmark {
    /** Blocks of fewer than four random tokens would often be equal by chance. */
    private static final int LARGEST_DIVISOR = 128;

    private static final int DEFAULT_PAGE_TOKENS = 32;
    private static final List<String> TIERS = List.of("host", "disk", "peer");

    /** Twice the age that {@code /status} may have. */
    private static final Duration SETTLING_TIME = Duration.ofMillis(500);

    @Parameters(
            paramLabel = "FILE",
            description = "JSON lines with timestamp, input_length, output_length and hash_ids.")
    Path file = Path.of("");

    @Mixin
    ServerOptions servers = new ServerOptions();

    @Option(
            names = "--length-divisor",
            paramLabel = "N",
            description =
                    "Divide every length, and the 512-token blocks, by this power of two. Default: ${DEFAULT-VALUE}.")
    int lengthDivisor = 1;

    @Option(
            names = "--speed",
            paramLabel = "X",
            description = "Replay this many times faster than recorded. Default: ${DEFAULT-VALUE}.")
    double speed = 1;

    @Option(names = "--lines", paramLabel = "N", description = "Replay only the first N requests. Default: all.")
    int limit = Integer.MAX_VALUE;

    @Option(
            names = "--max-concurrency",
            paramLabel = "N",
            description = "Delay the next request while this many are open. Default: ${DEFAULT-VALUE}.")
    int concurrency = 1024;

    @Option(
            names = "--page-tokens",
            paramLabel = "N",
            description = "The page size used to compute the ideal hit ratio. Default: what /status says, else "
                    + DEFAULT_PAGE_TOKENS + ".")
    @Nullable
    Integer pageTokens;

    @Option(
            names = "--seed",
            paramLabel = "N",
            description = "Seeds the prompts. Default: a new one, which no cache has seen.")
    long seed = new SplittableRandom().nextInt(Integer.MAX_VALUE);

    @Option(names = "--dry-run", description = "Describe the trace, and send nothing.")
    boolean dryRun;

    @Option(names = "--json", description = "Print JSON instead of the table.")
    boolean json;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    boolean help;

    private List<TraceRequest> lines = List.of();

    private TraceCommand() {}

    /** Returns the exit status. Figures go to {@code out}; failures go to {@code err}. */
    public static int run(String[] args, PrintWriter out, PrintWriter err) {
        return Benchmark.run(new TraceCommand(), args, out, err);
    }

    @Override
    public void validate() {
        if (lengthDivisor < 1 || lengthDivisor > LARGEST_DIVISOR || Integer.bitCount(lengthDivisor) != 1) {
            throw new BenchException("--length-divisor must be a power of two from 1 to " + LARGEST_DIVISOR);
        }
        requireRange("--speed", speed, 0.001, 1e6);
        requireRange("--lines", limit, 1, Integer.MAX_VALUE);
        requireRange("--max-concurrency", concurrency, 1, 10_000);
        requireRange("--page-tokens", requireNonNullElse(pageTokens, 1), 1, 1 << 20);
        lines = TraceFile.read(file, limit).stream()
                .map(line -> line.shrunk(lengthDivisor))
                .toList();
    }

    @Override
    public void execute(PrintWriter out, PrintWriter err) throws InterruptedException {
        if (dryRun) {
            print(describe(List.of()), out);
            return;
        }
        Server server = servers.connect();
        Optional<KvTransferStats.Counters> counters = servers.kvTransferCounters();
        List<JsonNode> before = prefillWorkers();
        Replay.Result result = new Replay(server, seed, speed, concurrency).play(lines);
        Thread.sleep(SETTLING_TIME);
        TraceReport report = describe(before);
        report.add(result, loadedTokens(before, prefillWorkers()), seed);
        print(report, out);

        List<Replay.Failed> failures = result.all(Replay.Failed.class);
        if (!failures.isEmpty()) {
            throw new BenchException(failures.size() + " of " + lines.size() + " requests failed. The first: "
                    + failures.getFirst().message());
        }
        servers.kvTransferCounters()
                .flatMap(after -> counters.map(start -> KvTransferStats.between(start, after)))
                .ifPresent(servers::checkRequired);
    }

    private TraceReport describe(List<JsonNode> workers) {
        int reported = workers.stream()
                .mapToInt(worker -> worker.path("kv_page_tokens").asInt())
                .filter(tokens -> tokens > 0)
                .findFirst()
                .orElse(DEFAULT_PAGE_TOKENS);
        return new TraceReport(lines, IdealCache.of(lines, requireNonNullElse(pageTokens, reported)));
    }

    private void print(TraceReport report, PrintWriter out) {
        out.println(json ? report.json() : report.table());
    }

    /** Empty if the server is not Headgate, or does not show its status. */
    private List<JsonNode> prefillWorkers() {
        return servers.admin()
                .getIfPresent("/status")
                .path("workers")
                .valueStream()
                .filter(worker -> worker.path("role").asText().equals("prefill"))
                .toList();
    }

    /** A worker that has restarted counts from zero again. */
    private static Map<String, Long> loadedTokens(List<JsonNode> before, List<JsonNode> after) {
        Map<String, Long> tokens = new LinkedHashMap<>();
        for (JsonNode worker : after) {
            JsonNode earlier = before.stream()
                    .filter(old -> old.path("url").equals(worker.path("url"))
                            && old.path("pid").equals(worker.path("pid")))
                    .findFirst()
                    .orElse(MissingNode.getInstance());
            for (String tier : TIERS) {
                String counter = "/cache/" + tier + "/loaded_tokens";
                tokens.merge(
                        tier, worker.at(counter).asLong() - earlier.at(counter).asLong(), Long::sum);
            }
        }
        return tokens;
    }
}
