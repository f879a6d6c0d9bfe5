package dev.headgate.router.workers;

import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.message.LoadReport;
import java.net.URI;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A snapshot of one worker, safe to read on any thread.
 *
 * @param report its last, which is stale if it is down; null if it has never answered
 * @param problem why it is down or has never answered; otherwise empty
 */
public record WorkerStatus(
        WorkerKind kind,
        URI url,
        LoadReport.State state,
        @Nullable LoadReport report,
        boolean breakerOpen,
        Outages outages,
        String problem) {

    /** Of a worker that is not in any model's fleet yet. */
    public static WorkerStatus unknown(Listing listing, String problem) {
        return new WorkerStatus(
                listing.kind(), listing.url(), LoadReport.State.STARTING, null, false, Outages.NONE, problem);
    }

    public LoadReport.Role role() {
        return kind.role();
    }

    /** Why it gets no work, or why it can share pages with no ready worker of the other role. */
    public Optional<String> problemAmong(List<WorkerStatus> fleet) {
        if (!ready()) {
            return Optional.of(problem).filter(reason -> !reason.isEmpty());
        }
        Optional<String> last = Optional.empty();
        for (WorkerStatus other : fleet) {
            if (other.ready()
                    && kind != WorkerKind.ENGINE
                    && other.kind != WorkerKind.ENGINE
                    && other.role() != role()) {
                if (fingerprint().equals(other.fingerprint())) {
                    return Optional.empty();
                }
                last = last.or(() -> fingerprint()
                        .difference(other.fingerprint())
                        .map(part -> "it has no partner: it differs from " + other.url + " in " + part));
            }
        }
        return last;
    }

    private Fingerprint fingerprint() {
        return capacity().orElseThrow().fingerprint();
    }

    /** Whether it has said itself that it is shutting down. Another engine is drained when its polls fail, too. */
    public boolean leaving() {
        return !kind.isEngine() && state == LoadReport.State.DRAINING && report != null && report.state() == state;
    }

    public boolean ready() {
        return state == LoadReport.State.READY;
    }

    public Optional<LoadReport.Capacity> capacity() {
        return Optional.ofNullable(report).map(LoadReport::capacity);
    }
}
