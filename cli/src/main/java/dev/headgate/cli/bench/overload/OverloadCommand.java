package dev.headgate.cli.bench.overload;

import static dev.headgate.cli.bench.BenchException.requireRange;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.cli.bench.BenchException;
import dev.headgate.cli.bench.Benchmark;
import dev.headgate.cli.bench.Server;
import dev.headgate.cli.bench.ServerOptions;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code headgate bench overload}: what a server does with more prefill than it can do. */
@Command(
        name = "headgate bench overload",
        description = "Overload an OpenAI-compatible server, and report who was served, refused or left waiting.",
        sortOptions = false,
        abbreviateSynopsis = true,
        usageHelpWidth = 110)
public final class OverloadCommand implements Benchmark {
    private static final int MAX_LOADS = 32;

    @Mixin
    ServerOptions servers = new ServerOptions();

    @Option(
            names = "--load",
            split = ",",
            paramLabel = "LOAD",
            converter = Load.Converter.class,
            description = "The load to send: 'incident', or a multiple of capacity to sustain. Default: incident.")
    List<Load> loads = new ArrayList<>(List.of(new Load.Incident()));

    @Option(
            names = "--duration",
            paramLabel = "DURATION",
            converter = ServerOptions.Timeout.class,
            description = "How long clients arrive at a sustained load. Default: 60s.")
    Duration duration = Duration.ofMinutes(1);

    @Option(
            names = "--time-scale",
            paramLabel = "X",
            description = "Scales the prompts' 2.4 to 9.1 s of prefill and the clients' 60 s of patience. Default: 1.")
    double timeScale = 1;

    @Option(
            names = "--patience",
            paramLabel = "DURATION",
            converter = ServerOptions.Timeout.class,
            description = "How long a client waits for its first token. Default: 60s times the time scale.")
    @Nullable
    Duration patience;

    @Option(
            names = "--seeds",
            paramLabel = "N",
            description = "The number of runs at each load. Default: ${DEFAULT-VALUE}.")
    int seeds = 3;

    @Option(
            names = "--first-seed",
            paramLabel = "N",
            description = "The seed of the first run. Each later run adds one. Default: ${DEFAULT-VALUE}.")
    int firstSeed = 1;

    @Option(names = "--retry", description = "Clients retry twice, as OpenAI's do.")
    boolean retry;

    @Option(names = "--send-deadline", description = "Clients send their patience as x-ttft-deadline-ms.")
    boolean sendDeadline;

    @Option(
            names = "--abort-share",
            paramLabel = "X",
            description = "The share of clients that hang up at a random moment. Default: 0.")
    double abortShare;

    @Option(
            names = "--second-key",
            paramLabel = "KEY",
            description = "The API key of a second tenant, which sends beside each sustained load.")
    @Nullable
    String secondKey;

    @Option(
            names = "--second-load",
            paramLabel = "X",
            description = "The multiple of capacity that the second tenant offers. Default: 0.2.")
    @Nullable
    Double secondLoad;

    @Option(
            names = "--cost-from",
            paramLabel = "RESULT",
            description = "Take the idle prefill cost from a saved result, instead of measuring it.")
    @Nullable
    Path costFrom;

    @Option(
            names = "--recalibrate",
            paramLabel = "N",
            description =
                    "Measure the prefill cost on N prompts before and after each run, for a host whose speed drifts.")
    int recalibrate;

    @Option(names = "--label", paramLabel = "TEXT", description = "This run's name in a plot. Default: the model.")
    @Nullable
    String label;

    @Option(names = "--json", description = "Print JSON instead of the table.")
    boolean json;

    @Option(names = "--save", paramLabel = "FILE", description = "Also write the JSON to a file.")
    @Nullable
    Path save;

    @Option(names = "--svg", paramLabel = "FILE", description = "Write a plot of goodput against offered load.")
    @Nullable
    Path svg;

    @Option(names = "--series", paramLabel = "RESULT", description = "A saved result to add to the plot. Repeatable.")
    List<Path> series = new ArrayList<>();

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    boolean help;

    private List<Plot.Point> earlierPoints = List.of();
    private Optional<PrefillCost> savedCost = Optional.empty();

    private OverloadCommand() {}

    /** Returns the exit status. Figures go to {@code out}; progress and failures go to {@code err}. */
    public static int run(String[] args, PrintWriter out, PrintWriter err) {
        return Benchmark.run(new OverloadCommand(), args, out, err);
    }

    @Override
    public void validate() {
        requireRange("--time-scale", timeScale, 0.001, 10);
        requireRange("--recalibrate", recalibrate, 0, 100);
        requireRange("--seeds", seeds, 1, 20);
        requireRange("--abort-share", abortShare, 0, 1);
        requireRange("the number of loads in --load", loads.size(), 1, MAX_LOADS);
        boolean sustained = loads.stream().anyMatch(Load.Sustained.class::isInstance);
        require(secondKey == null || sustained, "--second-key needs a sustained load, such as --load 10");
        if (secondLoad != null) {
            require(secondKey != null, "--second-load needs --second-key");
            requireRange("--second-load", secondLoad, 0.01, 1000);
        }
        require(
                traffic().patience().compareTo(servers.admin().timeout()) < 0,
                "--timeout must be longer than the clients' patience");
        loads.forEach(load -> traffic().draw(load, firstSeed));

        savedCost = Optional.ofNullable(costFrom).map(ResultFile::readCost);
        earlierPoints = ResultFile.readPoints(series);
        require(svg != null || series.isEmpty(), "--series needs --svg");
        if (svg != null) {
            require(sustained || !earlierPoints.isEmpty(), "--svg needs a sustained load, such as --load 0.5,1,3,10");
            Plot.checkSeriesLimit(
                    Stream.concat(earlierPoints.stream().map(Plot.Point::label), Stream.of(String.valueOf(label))));
            OutputFile.requireWritable("--svg", svg);
        }
        if (save != null) {
            OutputFile.requireWritable("--save", save);
        }
    }

    @Override
    public void execute(PrintWriter out, PrintWriter err) throws InterruptedException {
        Server server = servers.connect();
        Traffic traffic = traffic();
        Clients.Behaviour behaviour = new Clients.Behaviour(traffic.patience(), retry, sendDeadline);
        Clients clients = new Clients(server, Optional.ofNullable(secondKey), behaviour);
        List<Long> seedList =
                LongStream.range(firstSeed, (long) firstSeed + seeds).boxed().toList();

        // What a flag got wrong should show before the minutes of measuring.
        servers.kvTransferCounters();
        if (secondKey != null) {
            clients.idleSeconds(ClientGroup.SECOND_KEY, 1);
        }
        Calibration calibration = new Calibration(
                tokens -> clients.idleSeconds(ClientGroup.MAIN, tokens),
                traffic.shortestSeconds(),
                traffic.longestSeconds());
        List<PrefillCost.Sample> samples = new ArrayList<>();
        if (savedCost.isPresent()) {
            err.println("warming up");
            calibration.warmUp(savedCost.get());
        } else {
            err.println("measuring the idle prefill cost");
            samples.addAll(calibration.measure());
        }
        PrefillCost cost = savedCost.orElseGet(() -> PrefillCost.fit(samples));

        Experiment experiment = new Experiment(servers, clients, traffic, cost, recalibrate, err::println);
        try {
            experiment.run(loads, seedList);
        } finally {
            if (!experiment.results().isEmpty()) {
                report(
                        new ExperimentResult(
                                label == null ? server.model() : label,
                                server,
                                traffic,
                                behaviour,
                                seedList,
                                cost,
                                samples,
                                experiment.idleProbes(),
                                experiment.results(),
                                experiment.kvTransfer()),
                        out);
            }
        }
        experiment.checkKvTransfer();
    }

    private void report(ExperimentResult findings, PrintWriter out) {
        JsonNode result = ResultFile.json(findings);
        out.println(json ? result.toPrettyString() : ResultTable.of(findings));
        if (save != null) {
            OutputFile.write(save, result.toPrettyString());
        }
        List<Plot.Point> points = Stream.concat(ResultFile.points(result, "this run").stream(), earlierPoints.stream())
                .toList();
        if (svg != null && !points.isEmpty()) {
            OutputFile.write(svg, Plot.svg(points));
        }
    }

    private Traffic traffic() {
        return new Traffic(
                timeScale,
                patience == null ? Seconds.toDuration(Traffic.INCIDENT_PATIENCE_SECONDS * timeScale) : patience,
                duration,
                abortShare,
                secondKey == null ? 0 : Objects.requireNonNullElse(secondLoad, 0.2));
    }

    private static void require(boolean holds, String message) {
        if (!holds) {
            throw new BenchException(message);
        }
    }
}
