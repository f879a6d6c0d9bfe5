package dev.headgate.router.workers.engine;

/**
 * What an engine says of its own work, whoever sent it.
 *
 * @param waitingTokens the uncached prompt tokens of those that wait; negative if it does not say
 *
 * @param prefillTokens computed since its start, in {@code prefillSeconds}; both zero if it does not say
 * @param activity any number that changes while it computes
 */
public record EngineLoad(
        int running, int waiting, long waitingTokens, double prefillTokens, double prefillSeconds, double activity) {}
