package dev.headgate.modelfiles.hub;

import java.io.IOException;
import java.time.Duration;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/**
 * Repeats an exchange with the hub, doubling the delay, until it has failed several times without getting further. A
 * rate limit is no failure: it is waited out.
 *
 * @param patience how long to wait for rate limits without getting further
 * @param notices hears why nothing is happening
 */
record Retries(Duration firstDelay, Duration patience, Consumer<Duration> sleep, Consumer<String> notices) {
    static final int MAX_ATTEMPTS = 5;

    /** Four of the hub's windows, which other hosts behind the same address may use up too. */
    private static final Duration PATIENCE = Duration.ofMinutes(21);

    @FunctionalInterface
    interface Attempt<T> {
        T run() throws IOException;
    }

    /** HTTP 429. */
    static final class RateLimited extends IOException {
        private static final long serialVersionUID = 1L;

        private final Duration delay;

        RateLimited(String advice, Duration delay) {
            super(advice);
            this.delay = delay;
        }
    }

    Retries(Consumer<Duration> sleep, Consumer<String> notices) {
        this(Duration.ofMillis(500), PATIENCE, sleep, notices);
    }

    /** For a caller that can do without the answer. */
    Retries impatient() {
        return new Retries(firstDelay, Duration.ZERO, sleep, notices);
    }

    /**
     * @param action completes "cannot ..."
     * @param bytesDone a new high in this forgives the failures so far, so a long download survives many drops
     */
    <T> T run(String action, LongSupplier bytesDone, Attempt<T> attempt) {
        long furthest = bytesDone.getAsLong();
        int failures = 0;
        Duration waited = Duration.ZERO;
        while (true) {
            try {
                return attempt.run();
            } catch (RateLimited e) {
                waited = waited.plus(e.delay);
                if (waited.compareTo(patience) > 0) {
                    throw new HubException(
                            "cannot %s: the hub's rate limit lasts another %s s (HTTP 429); %s"
                                    .formatted(action, e.delay.toSeconds(), e.getMessage()),
                            e);
                }
                notices.accept("Waiting %s s for the hub's rate limit, to %s; %s"
                        .formatted(e.delay.toSeconds(), action, e.getMessage()));
                sleep.accept(e.delay);
            } catch (IOException e) {
                if (bytesDone.getAsLong() > furthest) {
                    furthest = bytesDone.getAsLong();
                    failures = 0;
                    waited = Duration.ZERO;
                }
                if (++failures == MAX_ATTEMPTS) {
                    throw new HubException(
                            "cannot %s after %s attempts (%s); check the network, HF_ENDPOINT and HTTPS_PROXY, then start again"
                                    .formatted(action, MAX_ATTEMPTS, e),
                            e);
                }
                sleep.accept(firstDelay.multipliedBy(1L << (failures - 1)));
            }
        }
    }

    static void pause(Duration duration) {
        try {
            Thread.sleep(duration);
        } catch (InterruptedException e) {
            throw interrupted(e);
        }
    }

    static HubException interrupted(InterruptedException cause) {
        Thread.currentThread().interrupt();
        return new HubException("the download was interrupted; start again to resume it", cause);
    }
}
