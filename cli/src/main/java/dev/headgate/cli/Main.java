package dev.headgate.cli;

import dev.headgate.cli.bench.BenchCommand;
import dev.headgate.cli.bench.overload.OverloadCommand;
import dev.headgate.cli.bench.overload.PlotCommand;
import dev.headgate.cli.bench.trace.TraceCommand;
import dev.headgate.cli.explain.ExplainCommand;
import dev.headgate.cli.serve.ServeCommand;
import dev.headgate.launch.Command;
import dev.headgate.launch.Launch;
import dev.headgate.launch.Spelling;
import java.io.PrintWriter;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/** The entry point behind {@code ./headgate}. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws InterruptedException {
        System.exit(run(
                args,
                new PrintWriter(System.out, true, System.out.charset()),
                new PrintWriter(System.err, true, System.err.charset())));
    }

    static int run(String[] args, PrintWriter out, PrintWriter err) throws InterruptedException {
        if (args.length == 0) {
            printUsage(err);
            return Launch.EXIT_REFUSED;
        }
        String command = args[0];
        String[] flags = Arrays.copyOfRange(args, 1, args.length);
        return switch (command) {
            case "serve" -> ServeCommand.run(flags);
            case "explain" -> ExplainCommand.run(flags, out, err);
            case "bench" -> bench(flags, out, err);
            case "help", "--help", "-h" -> {
                printUsage(out);
                yield 0;
            }
            case "--version" -> {
                out.println("headgate " + Launch.version());
                yield 0;
            }
            // The script execs these itself, so that the pid and the signals are the service's own.
            case "router", "prefill", "decode", "plan", "doctor" ->
                refuse(err, "start this command with ./headgate " + command);
            default -> {
                String hint = Spelling.hint(command, commands().keySet(), "");
                yield refuse(
                        err,
                        "unknown command '" + command + "'" + (hint.isEmpty() ? "; --help lists the commands" : hint));
            }
        };
    }

    private static int bench(String[] args, PrintWriter out, PrintWriter err) {
        if (args.length == 0 || args[0].startsWith("-")) {
            return BenchCommand.run(args, out, err);
        }
        String[] flags = Arrays.copyOfRange(args, 1, args.length);
        return switch (args[0]) {
            case "overload" -> OverloadCommand.run(flags, out, err);
            case "trace" -> TraceCommand.run(flags, out, err);
            case "plot" -> PlotCommand.run(flags, out, err);
            default ->
                refuse(
                        err,
                        "unknown command 'bench " + args[0]
                                + "'; there are bench overload, bench plot and bench trace");
        };
    }

    private static int refuse(PrintWriter err, String message) {
        err.println("headgate: " + message);
        return Launch.EXIT_REFUSED;
    }

    private static void printUsage(PrintWriter out) {
        out.printf("Usage: headgate COMMAND [flags]%n%n");
        commands().forEach((name, summary) -> out.printf("  %-9s%s%n", name, summary));
        out.printf("%nheadgate COMMAND --help lists a command's flags.%n");
    }

    private static Map<String, String> commands() {
        Map<String, String> summaries = new LinkedHashMap<>();
        for (Command command : Command.values()) {
            summaries.put(command.label(), command.summary());
        }
        summaries.put("explain", ExplainCommand.SUMMARY);
        summaries.put("bench", BenchCommand.SUMMARY);
        return summaries;
    }
}
