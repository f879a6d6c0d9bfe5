package dev.headgate.router.fleet;

import dev.headgate.protocol.message.LoadReport;
import java.net.URI;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A snapshot of one worker, safe to read on any thread.
 *
 * @param report its last, which is stale if it is down; null if it has never answered
 */
public record WorkerStatus(
        LoadReport.Role role,
        URI url,
        LoadReport.State state,
        @Nullable LoadReport report,
        boolean breakerOpen,
        Outages outages) {
    /**
     * The times that it went down while the operator had not drained it.
     *
     * @param ongoing whether it has not been ready since the last
     */
    public record Outages(int count, String lastReason, boolean ongoing) {
        static final Outages NONE = new Outages(0, "", false);

        Outages over() {
            return new Outages(count, lastReason, false);
        }
    }

    public boolean ready() {
        return state == LoadReport.State.READY;
    }

    public Optional<LoadReport.Capacity> capacity() {
        return Optional.ofNullable(report).map(LoadReport::capacity);
    }
}
