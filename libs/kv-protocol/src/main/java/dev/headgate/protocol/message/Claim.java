package dev.headgate.protocol.message;

/**
 * The load that a router has placed on one worker or queued for it, or the sum over several. Peer routers know of each
 * other only through these.
 *
 * @param promptTokens left to compute of the prompts that it has placed there, which takes {@code promptSeconds}
 * @param requests those that it has placed there, whose tokens fill {@code pages}
 * @param unreportedPages the part of those that the worker's reports do not count yet
 * @param streamSeconds how long the requests have yet to run, added up
 */
public record Claim(
        long promptTokens,
        double promptSeconds,
        int requests,
        long pages,
        long unreportedPages,
        double streamSeconds,
        Queued queued) {
    public static final Claim NONE = new Claim(0, 0, 0, 0, 0, 0, Queued.NONE);

    /**
     * The requests that still wait in the router.
     *
     * @param seconds for how long they will keep this worker busy
     * @param oldestAge in seconds, as is {@code meanAge}
     */
    public record Queued(double seconds, double oldestAge, double meanAge) {
        public static final Queued NONE = new Queued(0, 0, 0);

        private static final double TOLERANCE = 0.02;

        public boolean any() {
            return seconds > 0;
        }

        public Queued after(double elapsed) {
            return any() ? new Queued(seconds, oldestAge + elapsed, meanAge + elapsed) : NONE;
        }

        /** Whether the difference is too small to be worth a message. */
        public boolean resembles(Queued other) {
            return Math.abs(seconds - other.seconds) <= TOLERANCE * seconds
                    && Math.abs(oldestAge - other.oldestAge) <= TOLERANCE * oldestAge;
        }

        public Queued plus(Queued other) {
            if (!any() || !other.any()) {
                return any() ? this : other;
            }
            double sum = seconds + other.seconds;
            return new Queued(
                    sum,
                    Math.max(oldestAge, other.oldestAge),
                    (seconds * meanAge + other.seconds * other.meanAge) / sum);
        }

        /** The seconds of those that are older than {@code age}, by the power law that has this oldest and mean age. */
        public double secondsOlderThan(double age) {
            return age >= oldestAge ? 0 : seconds * Math.pow(1 - age / oldestAge, Math.max(0, oldestAge / meanAge - 1));
        }
    }

    public Claim plus(Claim other) {
        return new Claim(
                promptTokens + other.promptTokens,
                promptSeconds + other.promptSeconds,
                requests + other.requests,
                pages + other.pages,
                unreportedPages + other.unreportedPages,
                streamSeconds + other.streamSeconds,
                queued.plus(other.queued));
    }

    public Claim with(Queued replacement) {
        return new Claim(promptTokens, promptSeconds, requests, pages, unreportedPages, streamSeconds, replacement);
    }
}
