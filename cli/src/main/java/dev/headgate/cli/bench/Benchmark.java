package dev.headgate.cli.bench;

import dev.headgate.launch.Launch;
import java.io.PrintWriter;
import picocli.CommandLine;
import picocli.CommandLine.ParameterException;

/** A command that is a client of some server, and whose fields are its flags. */
public interface Benchmark {
    /** @throws BenchException for flags that cannot be honoured; nothing has been sent yet */
    void validate();

    /** Figures go to {@code out}, and progress to {@code err}. */
    void execute(PrintWriter out, PrintWriter err) throws InterruptedException;

    /** Returns the exit status. A failure is one line on {@code err}. */
    static int run(Benchmark benchmark, String[] args, PrintWriter out, PrintWriter err) {
        CommandLine line = new CommandLine(benchmark)
                .setOut(out)
                .setErr(err)
                .setExpandAtFiles(false)
                .setOverwrittenOptionsAllowed(true)
                .setCaseInsensitiveEnumValuesAllowed(true);
        BenchHelp.groupFlags(line);
        int failure = Launch.EXIT_REFUSED;
        try {
            if (!CommandLine.printHelpIfRequested(line.parseArgs(args))) {
                benchmark.validate();
                failure = 1;
                benchmark.execute(out, err);
            }
            return 0;
        } catch (ParameterException | BenchException e) {
            err.println(line.getCommandName() + ": " + e.getMessage());
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            err.println(line.getCommandName() + ": interrupted");
        }
        return failure;
    }
}
