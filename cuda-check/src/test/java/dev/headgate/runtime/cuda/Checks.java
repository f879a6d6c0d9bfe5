package dev.headgate.runtime.cuda;

import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/** Runs the named test classes of this package, without Maven. */
public final class Checks {
    private Checks() {}

    public static void main(String[] classes) {
        var summary = new SummaryGeneratingListener();
        var request = LauncherDiscoveryRequestBuilder.request()
                .selectors(Arrays.stream(classes)
                        .map(name -> DiscoverySelectors.selectClass(Checks.class.getPackageName() + "." + name))
                        .toList())
                .configurationParameter("junit.jupiter.execution.timeout.default", "5m")
                .build();
        LauncherFactory.create().execute(request, summary, new TestExecutionListener() {
            private long startNanos = System.nanoTime();

            @Override
            public void executionFinished(TestIdentifier test, TestExecutionResult result) {
                // At once, since a time limit may end the run before its summary.
                result.getThrowable()
                        .filter(_ -> result.getStatus() == TestExecutionResult.Status.FAILED)
                        .ifPresent(failure -> System.out.println("FAILED " + test.getLegacyReportingName() + " "
                                + test.getDisplayName() + ": "
                                + String.valueOf(failure).lines().limit(12).collect(Collectors.joining(" "))));
                if (test.isContainer() && test.getUniqueIdObject().getSegments().size() == 2) {
                    System.out.printf("%-16s %5.1f s%n", test.getDisplayName(), (System.nanoTime() - startNanos) / 1e9);
                    startNanos = System.nanoTime();
                }
            }
        });
        var out = new PrintWriter(System.out, true, StandardCharsets.UTF_8);
        summary.getSummary().printFailuresTo(out, 12);
        long passed = summary.getSummary().getTestsSucceededCount();
        long failed = summary.getSummary().getTotalFailureCount();
        out.printf("%d passed and %d failed, on %s%n", passed, failed, Gpus.REAL ? "the GPU" : "the emulator");
        System.exit(failed == 0 && passed > 0 ? 0 : 1);
    }
}
