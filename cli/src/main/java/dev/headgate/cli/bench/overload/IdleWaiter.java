package dev.headgate.cli.bench.overload;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.cli.bench.BenchException;
import dev.headgate.cli.bench.Endpoint;
import java.time.Duration;
import java.util.Collections;
import java.util.List;

/** Waits until a server has nothing left of the last run. One that ignores hang-ups may take minutes. */
record IdleWaiter(Endpoint admin, Clients clients, PrefillCost cost, int probeTokens) {
    private static final Duration POLL = Duration.ofMillis(250);

    /** Headgate frees the work of a client that has left at once, so this long means a leak or another user. */
    private static final Duration LONGEST_WAIT_FOR_STATUS = Duration.ofMinutes(1);

    private static final double IDLE_SLOWDOWN = 1.5;
    private static final double NOISE_SECONDS = 0.05;

    /** Gives false at once if the server has no status to show. */
    boolean awaitEmptyStatus() throws InterruptedException {
        Duration limit = Collections.min(List.of(admin.timeout(), LONGEST_WAIT_FOR_STATUS));
        long startNanos = System.nanoTime();
        while (true) {
            JsonNode status = admin.getIfPresent("/status");
            if (!status.path("workers").isArray()) {
                return false;
            }
            long requests = total(status, "queued_requests")
                    + total(status, "waiting_requests")
                    + total(status, "running_requests");
            long pages = total(status, "kv_pages_in_use");
            if (requests == 0 && pages == 0) {
                return true;
            }
            if (System.nanoTime() - startNanos > limit.toNanos()) {
                throw new BenchException(admin.url() + " did not become idle: /status still shows " + requests
                        + " requests and " + pages + " KV pages in use");
            }
            Thread.sleep(POLL);
        }
    }

    /** Ends with a probe on the idle server, and gives its time as a multiple of the fitted cost. */
    double await() throws InterruptedException {
        boolean knownIdle = awaitEmptyStatus();
        double expected = cost.seconds(probeTokens);
        long startNanos = System.nanoTime();
        while (true) {
            Attempt probe = clients.probe(ClientGroup.MAIN, probeTokens);
            if (probe.outcome() instanceof Attempt.Failed failed) {
                throw new BenchException("a probe between runs failed: " + failed.message());
            }
            if (probe.outcome() instanceof Attempt.Served) {
                double seconds = Seconds.between(
                        probe.sentNanos(), probe.firstTokenNanos().orElseThrow());
                if (knownIdle || seconds <= IDLE_SLOWDOWN * expected + NOISE_SECONDS) {
                    return seconds / expected;
                }
            }
            if (System.nanoTime() - startNanos > admin.timeout().toNanos()) {
                throw new BenchException(admin.url() + " did not become idle within --timeout: "
                        + (probe.outcome() instanceof Attempt.Refused refused
                                ? refused.message()
                                : "a probe still takes longer than on the idle server"));
            }
            Thread.sleep(probe.advice().after().orElse(POLL));
        }
    }

    private static long total(JsonNode status, String field) {
        return status.findValues(field).stream().mapToLong(JsonNode::asLong).sum();
    }
}
