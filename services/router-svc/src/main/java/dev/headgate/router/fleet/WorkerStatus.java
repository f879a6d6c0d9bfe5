package dev.headgate.router.fleet;

import dev.headgate.protocol.message.LoadReport;
import java.net.URI;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A snapshot of one worker, safe to read on any thread.
 *
 * @param report its last, which is stale if it is down; null if it has never answered
 * @param outage null unless it is out of service, and was not drained by the operator
 * @param outages how often it has gone down, so that a short outage is not missed
 */
public record WorkerStatus(
        LoadReport.Role role,
        URI url,
        LoadReport.State state,
        @Nullable LoadReport report,
        boolean breakerOpen,
        @Nullable String outage,
        int outages) {

    public boolean ready() {
        return state == LoadReport.State.READY;
    }

    public Optional<LoadReport.Capacity> capacity() {
        return Optional.ofNullable(report).map(LoadReport::capacity);
    }
}
