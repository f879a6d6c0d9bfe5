package dev.headgate.router.placement;

import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Generation;
import dev.headgate.router.request.Deadline;
import dev.headgate.router.request.Passthrough;
import dev.headgate.router.request.Tenant;
import dev.headgate.router.workers.Worker;
import org.jspecify.annotations.Nullable;

/** What admission and placement may know of one choice of a request. They cannot change it. */
public interface Job {
    Generation generation();

    @Nullable
    Passthrough passthrough();

    Tenant tenant();

    /** Unique, and rising in the order of arrival. */
    long serial();

    /** In seconds, since its request reached the server. */
    double age(long nowNanos);

    /** Only a request's first choice has one. */
    Deadline deadline();

    /** Whether its request may still be refused for its sake: it is the first choice, and none has a token. */
    boolean refusable();

    /** Whether it is the first choice of its prompt. The others wait for it, and then find the prompt cached. */
    boolean computesPrompt();

    /** Whether a worker has ever begun on its prompt. */
    boolean begun();

    /** Whether decode is to compute its prompt, since KV transfers have failed. */
    boolean localOnly();

    int emittedTokens();

    /** Its prompt and its output so far, in pages of this size. */
    TokenChain chain(int pageTokens);

    PrefixMatches matches();

    default int knownTokens() {
        return generation().promptIds().length + emittedTokens();
    }

    default boolean fits(Worker decode) {
        Passthrough passthrough = passthrough();
        return passthrough == null
                ? (long) generation().promptIds().length + generation().maxTokens()
                        <= decode.capacity().maxSequenceTokens()
                : decode.offers(passthrough)
                        && knownTokens() < decode.capacity().maxSequenceTokens();
    }

    /** Whether this decode worker will compute the prompt itself, since it lacks so little. */
    default boolean isShortFor(Worker decode) {
        return knownTokens() - matches().at(decode).tokens() <= decode.localPrefillTokens();
    }

    /** What it takes of a worker's time. Loads from a cache run beside the steps, so they are not counted. */
    default double computeSeconds(Worker promptWorker, Reuse reuse) {
        return promptWorker.cost().prefillSeconds(reuse.tokens(), knownTokens());
    }

    /** From its turn on that worker to its first token. */
    default double prefillSeconds(Worker promptWorker, Reuse reuse) {
        return reuse.loadSeconds() + computeSeconds(promptWorker, reuse);
    }

    default double prefillSeconds(Worker promptWorker) {
        return prefillSeconds(promptWorker, matches().expectedAt(promptWorker));
    }
}
