package dev.headgate.protocol.message;

import java.util.Locale;

/**
 * How far a worker that is starting has come.
 *
 * @param percent of this phase
 */
public record Startup(Phase phase, int percent) {
    public enum Phase {
        DOWNLOAD,
        LOAD,
        WARM_UP;

        public String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** @param share from 0 to 1 */
    public static Startup of(Phase phase, double share) {
        return new Startup(phase, Math.clamp((long) (100 * share), 0, 100));
    }
}
