package dev.headgate.cli.bench;

import static dev.headgate.cli.bench.BenchException.requireRange;

import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code headgate bench}: prefill and decode throughput, with latency percentiles. */
@Command(
        name = "headgate bench",
        description = BenchCommand.SUMMARY,
        footer = "%nSee also: headgate bench overload --help, headgate bench plot --help, headgate bench trace --help.",
        sortOptions = false,
        abbreviateSynopsis = true,
        usageHelpWidth = 110)
public final class BenchCommand implements Benchmark {
    public static final String SUMMARY = "Measure an OpenAI-compatible server, or compare two.";

    private static final int INTERRUPTED_STREAMS = 4;
    /** A round's events are all held until it ends, and must fit in the heap. */
    private static final int MAX_ROUND_TOKENS = 2_000_000;

    enum Kind {
        PREFILL,
        DECODE,
        BATCH,
        LONG,
        INTERRUPTED
    }

    @Mixin
    ServerOptions servers = new ServerOptions();

    @Option(
            names = "--compare",
            paramLabel = "URL",
            converter = ServerOptions.BaseUrl.class,
            description = "A second server, measured in turns with the first.")
    @Nullable
    String compare;

    @Option(
            names = "--workloads",
            paramLabel = "NAME",
            split = ",",
            description = "Any of prefill, decode, batch, long and interrupted. Default: the first three.")
    List<Kind> kinds = List.of(Kind.PREFILL, Kind.DECODE, Kind.BATCH);

    @Option(
            names = "--streams",
            paramLabel = "N",
            description = "The number of streams in the batch workload. Default: ${DEFAULT-VALUE}.")
    int streams = 16;

    @Option(
            names = "--context-tokens",
            paramLabel = "N",
            description = "The prompt length of the long workload. Default: ${DEFAULT-VALUE}.")
    int contextTokens = 6000;

    @Option(
            names = "--rounds",
            paramLabel = "N",
            description = "The number of rounds after the warm-up. Default: ${DEFAULT-VALUE}.")
    int rounds = 3;

    @Option(
            names = "--prompt-tokens",
            paramLabel = "N",
            description = "The length of the prefill prompt. Default: ${DEFAULT-VALUE}.")
    int promptTokens = 2048;

    @Option(
            names = "--output-tokens",
            paramLabel = "N",
            description = "The length of each decode stream. Default: ${DEFAULT-VALUE}.")
    int outputTokens = 128;

    @Option(
            names = "--seed",
            paramLabel = "N",
            description = "Seeds the prompts. Default: a new one, which no cache has seen.")
    long seed = new SplittableRandom().nextInt(Integer.MAX_VALUE);

    @Option(names = "--json", description = "Print JSON instead of the table.")
    boolean json;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    boolean help;

    private BenchCommand() {}

    /** Returns the exit status. Figures go to {@code out}; progress and failures go to {@code err}. */
    public static int run(String[] args, PrintWriter out, PrintWriter err) {
        return Benchmark.run(new BenchCommand(), args, out, err);
    }

    @Override
    public void validate() {
        if (kinds.isEmpty()) {
            throw new BenchException("--workloads needs at least one name");
        }
        requireRange("--rounds", rounds, 1, 1000);
        requireRange("--streams", streams, 1, 4096);
        requireRange("--context-tokens", contextTokens, 1, 1 << 20);
        requireRange("--prompt-tokens", promptTokens, 1, 1 << 20);
        requireRange("--output-tokens", outputTokens, 2, 4096);
        requireRange("--streams times --output-tokens", (double) streams * outputTokens, 2, MAX_ROUND_TOKENS);
    }

    @Override
    public void execute(PrintWriter out, PrintWriter err) throws InterruptedException {
        Server target = servers.connect();
        List<Server> measured = new ArrayList<>(List.of(target));
        if (compare != null) {
            measured.add(servers.connect(compare));
        }
        List<Workload> workloads = kinds.stream().map(this::workload).distinct().toList();

        Optional<KvTransferStats.Counters> before = servers.kvTransferCounters();
        List<Throughput.Result> results =
                new Throughput(workloads, rounds, new Prompts(new SplittableRandom(seed)), err::println).run(measured);
        Optional<KvTransferStats> kvTransfer = servers.kvTransferCounters()
                .flatMap(after -> before.map(start -> KvTransferStats.between(start, after)));

        Report report = new Report(results, kvTransfer, seed);
        out.println(json ? report.json() : report.table());
        kvTransfer.ifPresent(servers::checkRequired);
    }

    private Workload workload(Kind kind) {
        return switch (kind) {
            case PREFILL -> new Workload.Prefill(promptTokens);
            case DECODE -> new Workload.Decode(1, outputTokens);
            case BATCH -> new Workload.Decode(streams, outputTokens);
            case LONG -> new Workload.Decode(1, contextTokens, outputTokens, List.of());
            case INTERRUPTED ->
                new Workload.Decode(
                        INTERRUPTED_STREAMS,
                        Workload.Decode.PROMPT_TOKENS,
                        outputTokens,
                        List.of(promptTokens, promptTokens));
        };
    }
}
