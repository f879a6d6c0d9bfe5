package dev.headgate.cli.bench;

import dev.headgate.launch.GroupedHelp;
import java.util.List;
import java.util.Set;
import picocli.CommandLine;
import picocli.CommandLine.Model.OptionSpec;

/** The headings in the {@code --help} of the benchmarks that drive a server. Other commands have too few flags. */
final class BenchHelp {
    private static final String SERVER = "Server";
    private static final String WORKLOAD = "Workload";
    private static final String OUTPUT = "Output";

    private static final Set<String> SERVER_FLAGS =
            Set.of("--url", "--compare", "--model", "--api-key", "--admin-key", "--require-handover", "--timeout");
    private static final Set<String> OUTPUT_FLAGS =
            Set.of("--json", "--label", "--save", "--svg", "--series", "--help");

    private BenchHelp() {}

    static void groupFlags(CommandLine line) {
        if (line.getMixins().values().stream().anyMatch(ServerOptions.class::isInstance)) {
            GroupedHelp.install(line, List.of(SERVER, WORKLOAD, OUTPUT), BenchHelp::headingOf);
        }
    }

    private static String headingOf(OptionSpec option) {
        if (SERVER_FLAGS.contains(option.longestName())) {
            return SERVER;
        }
        return OUTPUT_FLAGS.contains(option.longestName()) ? OUTPUT : WORKLOAD;
    }
}
