package dev.headgate.protocol.message;

import dev.headgate.protocol.cache.Fingerprint;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A worker's state, sent to each router whenever it changes.
 *
 * @param capacity null until the model is loaded
 * @param cost null until the model is loaded
 * @param tiers those that the worker has; empty until the model is loaded
 * @param transfers null on a prefill worker
 * @param rivals the peer routers; null while no other router uses the worker
 * @param startup null unless it is starting, and from a release that does not say
 * @param stuckSeconds for how long a step has run, once that is far longer than its size explains; otherwise 0
 */
public record LoadReport(
        Identity identity,
        State state,
        @Nullable Capacity capacity,
        @Nullable Cost cost,
        Load load,
        List<TierUse> tiers,
        @Nullable Transfers transfers,
        @Nullable Rivals rivals,
        @Nullable Startup startup,
        int stuckSeconds) {
    public LoadReport(
            Identity identity,
            State state,
            @Nullable Capacity capacity,
            @Nullable Cost cost,
            Load load,
            List<TierUse> tiers,
            @Nullable Transfers transfers,
            @Nullable Rivals rivals) {
        this(identity, state, capacity, cost, load, tiers, transfers, rivals, null, 0);
    }

    public LoadReport(
            Identity identity,
            State state,
            @Nullable Capacity capacity,
            @Nullable Cost cost,
            Load load,
            List<TierUse> tiers,
            @Nullable Transfers transfers) {
        this(identity, state, capacity, cost, load, tiers, transfers, null);
    }

    public LoadReport with(@Nullable Rivals others) {
        return new LoadReport(identity, state, capacity, cost, load, tiers, transfers, others, startup, stuckSeconds);
    }

    public enum Role {
        PREFILL,
        DECODE
    }

    public enum State {
        STARTING,
        READY,
        DRAINING,
        DOWN
    }

    public record Identity(Role role, String epoch, long pid, String version) {}

    /**
     * @param maxSequenceTokens the longest prompt plus output: the context or the pool, whichever is smaller
     * @param kernels names the set of product kernels in use; null from a release that does not say
     */
    public record Capacity(
            Fingerprint fingerprint,
            int tpSize,
            int pagesTotal,
            int pageTokens,
            int maxSequenceTokens,
            int maxRunningRequests,
            int chunkTokens,
            @Nullable String kernels) {
        public Capacity(
                Fingerprint fingerprint,
                int tpSize,
                int pagesTotal,
                int pageTokens,
                int maxSequenceTokens,
                int maxRunningRequests,
                int chunkTokens) {
            this(fingerprint, tpSize, pagesTotal, pageTokens, maxSequenceTokens, maxRunningRequests, chunkTokens, null);
        }
    }

    /** @param pagesInUse held by a request or a transfer session, not merely cached */
    public record Load(int runningRequests, int waitingRequests, int pagesInUse) {
        public static final Load IDLE = new Load(0, 0, 0);
    }

    /**
     * Totals since the worker started, and the transport that it used last.
     *
     * @param localPrefillTokens with no more uncached tokens than this, it computes a prompt itself
     */
    public record Transfers(
            @Nullable String transport, long bytesRead, long locallyPrefilledTokens, int localPrefillTokens) {
        public static final Transfers NONE = new Transfers(null, 0, 0, 0);
    }
}
