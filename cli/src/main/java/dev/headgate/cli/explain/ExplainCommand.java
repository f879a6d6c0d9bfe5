package dev.headgate.cli.explain;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.cli.bench.BenchException;
import dev.headgate.cli.bench.Benchmark;
import dev.headgate.cli.bench.Endpoint;
import dev.headgate.cli.bench.ServerOptions;
import dev.headgate.launch.Flags;
import dev.headgate.launch.Units;
import java.io.PrintWriter;
import java.net.HttpURLConnection;
import java.time.Duration;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code headgate explain}. It succeeds whatever the diagnosis is. */
@Command(
        name = "headgate explain",
        description = ExplainCommand.SUMMARY + "%n",
        sortOptions = false,
        usageHelpWidth = 110)
public final class ExplainCommand implements Benchmark {
    public static final String SUMMARY = "Say why a server, or one request, is or was slow.";

    private static final Duration TIMEOUT = Duration.ofSeconds(30);

    @Parameters(
            arity = "0..1",
            paramLabel = "REQUEST_ID",
            description = "A reply's id or x-request-id. Without one, the cluster is explained.")
    @Nullable
    String requestId;

    @Option(
            names = "--url",
            paramLabel = "URL",
            converter = ServerOptions.BaseUrl.class,
            description = "The address of the router. Default: ${DEFAULT-VALUE}.")
    String url = "http://127.0.0.1:30000";

    @Option(
            names = "--since",
            paramLabel = "DURATION",
            description = "How far to look back. Default: ${DEFAULT-VALUE}.")
    String since = "10m";

    @Option(
            names = {"--admin-key", "--api-key"},
            paramLabel = "KEY",
            description = "The router's admin key. Default: HEADGATE_ADMIN_KEY, or else HEADGATE_API_KEY.")
    @Nullable
    String key;

    @Option(names = "--json", description = "Print the router's JSON in place of the text.")
    boolean json;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    boolean help;

    private String path = "";

    private ExplainCommand() {}

    /** Returns the exit status. */
    public static int run(String[] args, PrintWriter out, PrintWriter err) {
        return Benchmark.run(new ExplainCommand(), args, out, err);
    }

    @Override
    public void validate() {
        if (requestId != null && !requestId.strip().matches("[\\w-]{1,64}")) {
            throw new BenchException("REQUEST_ID must be a reply's id, or its x-request-id header");
        }
        try {
            String span = Units.parseDuration(since).toMillis() + "ms";
            path = requestId == null ? "/explain?since=" + span : "/explain/" + requestId.strip();
        } catch (IllegalArgumentException e) {
            throw new BenchException("invalid --since: " + e.getMessage(), e);
        }
    }

    @Override
    public void execute(PrintWriter out, PrintWriter err) {
        Optional<String> bearer = Stream.of(
                        key, System.getenv(Flags.ADMIN_KEY.variable()), System.getenv(Flags.API_KEY.variable()))
                .flatMap(given -> requireNonNullElse(given, "").lines())
                .map(String::strip)
                .filter(given -> !given.isEmpty())
                .findFirst();
        JsonNode explanation;
        try {
            explanation = new Endpoint(url, bearer, TIMEOUT).get(path);
        } catch (BenchException e) {
            if (e.httpStatus() == HttpURLConnection.HTTP_UNAUTHORIZED
                    || e.httpStatus() == HttpURLConnection.HTTP_FORBIDDEN) {
                throw new BenchException(url + " needs its admin key: give --admin-key, or set HEADGATE_ADMIN_KEY", e);
            }
            throw e;
        }
        if (!explanation.path("cause").isTextual()) {
            throw new BenchException(url + " gave no explanation; is it a Headgate router?");
        }
        out.println(json ? explanation.toPrettyString() : ExplanationText.of(explanation));
    }
}
