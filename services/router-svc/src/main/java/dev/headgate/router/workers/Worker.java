package dev.headgate.router.workers;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.FromDecode;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Channel;
import dev.headgate.router.request.Passthrough;
import dev.headgate.router.request.Usage;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One worker's address, across that worker's restarts. It gets work once it has given its {@link WorkerHealth} a ready
 * {@link LoadReport} with a capacity and a cost. It calls back only on the dispatcher's loop, and never from inside a call
 * that it was given. The defaults suit a worker that cannot do the thing.
 */
public interface Worker {
    /** Makes the workers of one kind. */
    interface Factory {
        /** @param health what the worker is to keep informed, once it is connected */
        Worker create(WorkerHealth health);
    }

    /**
     * What one attempt is to do.
     *
     * @param prefill where it may have a prompt computed
     * @param useDisk whether the worker's own disk cache is worth waiting for
     */
    record Assignment(
            Generation generation,
            @Nullable Passthrough passthrough,
            @Nullable Worker prefill,
            boolean useDisk) {}

    /** The further methods are for a {@link Passthrough}, whose reply does not pass through the dispatcher. */
    interface Listener extends Channel.Listener<FromDecode> {
        /** Its reply will come whole, so no token will show that its prompt has been computed. */
        void onPromptDone();

        /** The engine's own count, just before the end. */
        void onCounted(Usage usage);

        /** The engine has found fault with the request itself. */
        void onRejected(String reason);
    }

    WorkerHealth health();

    /** Keeps trying until {@link #disconnect}. */
    void connect();

    void disconnect();

    /**
     * Starts one attempt, which cancelling aborts on every service. The listener hears progress, then tokens with
     * consecutive indexes, then that it has finished; or a failure at any time. Unless it is a passthrough, the last
     * token is the one that {@link Generation#finishAt} accepts.
     */
    Cancellable start(Assignment assignment, Listener listener);

    /** Empties its cache down to {@code deepest}, and completes with what went wrong, if anything. */
    CompletableFuture<Optional<String>> flush(Tier deepest);

    /** The prefix that its own cache is expected to supply. */
    default Reuse cachedPrefix(TokenChain tokens) {
        return Reuse.NONE;
    }

    /** A hint to bring that prefix from its disk while the request waits. */
    default void prefetch(TokenChain tokens, Reuse prefix) {}

    /** How long it would take to read so many tokens' pages from a decode worker. */
    default double secondsToFetch(int tokens) {
        return Double.POSITIVE_INFINITY;
    }

    /** Where the routers that share it leave word for each other. */
    default Optional<ClaimBoard> claimBoard() {
        return Optional.empty();
    }

    /** Whether it can compute a whole prompt, with no prefill worker. */
    default boolean computesPrompts() {
        return true;
    }

    /** Whether it can put a short prompt before a long one that is under way. */
    default boolean letsOvertake() {
        return false;
    }

    /** Whether it has the route and the adapter that a request needs. */
    default boolean offers(Passthrough request) {
        return false;
    }

    /** Whether it generates tokens beyond the first. */
    default boolean decodes() {
        return health().role() == LoadReport.Role.DECODE;
    }

    /** The last report of a worker that has been ready. */
    default LoadReport report() {
        return requireNonNull(health().lastReport());
    }

    default LoadReport.Capacity capacity() {
        return requireNonNull(report().capacity());
    }

    default Cost cost() {
        return requireNonNull(report().cost());
    }

    /** Whether its streams go on while a prompt that it was sent does not start, as when it has no slot for that. */
    default boolean passesPromptsOver() {
        return false;
    }

    /** Whether a step is far overdue, though the worker has not been given up yet. */
    default boolean stuck() {
        return report().stuckSeconds() > 0;
    }

    /** With no more uncached tokens than this, it computes a prompt itself. */
    default int localPrefillTokens() {
        return requireNonNullElse(report().transfers(), LoadReport.Transfers.NONE)
                .localPrefillTokens();
    }

    /** Names its present start. */
    default Peer incarnation() {
        return new Peer(health().url(), report().identity().epoch());
    }
}
