package dev.headgate.router.api.http;

import com.sun.management.UnixOperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;

/**
 * @param max connections, and requests under way
 * @param spare further connections, on which a full router still answers probes and refuses requests
 * @param headerTimeout for a request's headers: from the connection's start, or from a later request's first byte
 * @param idleTimeout between two requests
 */
public record ConnectionLimits(int max, int spare, Duration headerTimeout, Duration idleTimeout) {
    private static final int DEFAULT_MAX = 16_384;
    private static final int LEAST_MAX = 16;
    private static final int SPARE = 64;

    /** For jars, event loops, Headgate's own workers and the polls of other engines. */
    private static final int RESERVED_FILES = 256;

    /** The client's socket, and one each to another engine's prefill and decode halves. */
    private static final int FILES_PER_REQUEST = 3;

    /** Longer than load balancers keep a connection, since one that is closed as they reuse it becomes a 502. */
    private static final Duration IDLE_TIMEOUT = Duration.ofSeconds(620);

    public static ConnectionLimits withMax(int max) {
        return new ConnectionLimits(max, SPARE, Duration.ofSeconds(10), IDLE_TIMEOUT);
    }

    public static int defaultMax(long openFileLimit) {
        return Math.clamp((openFileLimit - RESERVED_FILES - SPARE) / FILES_PER_REQUEST, LEAST_MAX, DEFAULT_MAX);
    }

    public static long openFileLimit() {
        long limit = ManagementFactory.getOperatingSystemMXBean() instanceof UnixOperatingSystemMXBean unix
                ? unix.getMaxFileDescriptorCount()
                : -1;
        return limit > 0 ? limit : Long.MAX_VALUE;
    }

    public long filesNeeded() {
        return (long) FILES_PER_REQUEST * max + RESERVED_FILES + spare;
    }
}
