package dev.headgate.e2e.harness;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.URI;
import java.util.List;

/** One answer of {@code GET /status}, which may be 250 ms old. */
public record Status(int queuedRequests, int runningRequests, List<Worker> workers) {
    public record Worker(
            String role,
            URI url,
            long pid,
            String state,
            String kernels,
            int runningRequests,
            int waitingRequests,
            int kvPageTokens,
            int kvPagesTotal,
            int kvPagesInUse,
            String kvTransport,
            long kvBytesRead,
            long locallyPrefilledTokens) {
        public Endpoint endpoint() {
            return new Endpoint(url);
        }
    }

    /** The only worker of that role. */
    public Worker worker(String role) {
        List<Worker> matches = workers(role);
        assertThat(matches).as("%s workers", role).hasSize(1);
        return matches.getFirst();
    }

    public List<Worker> workers(String role) {
        return workers.stream().filter(worker -> worker.role().equals(role)).toList();
    }

    public Worker prefill() {
        return worker("prefill");
    }

    public Worker decode() {
        return worker("decode");
    }
}
