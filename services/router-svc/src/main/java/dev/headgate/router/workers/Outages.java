package dev.headgate.router.workers;

/**
 * The times that a worker went down while the operator had not drained it.
 *
 * @param ongoing whether it has not been ready since the last
 */
public record Outages(int count, Kind lastKind, String lastReason, boolean ongoing) {
    static final Outages NONE = new Outages(0, Kind.LOST, "", false);

    public enum Kind {
        /** It died, or cannot be reached. */
        LOST,
        /** It answers, and computes nothing. */
        STUCK,
        /** The router will not use it. */
        REJECTED,
        /** It said that it would go, or the operator did. */
        STOPPED
    }

    Outages over() {
        return new Outages(count, lastKind, lastReason, false);
    }
}
