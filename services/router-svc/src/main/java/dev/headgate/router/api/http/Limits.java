package dev.headgate.router.api.http;

import java.time.Duration;

/**
 * What clients can make the router hold, and for how long.
 *
 * @param heldBodyBytes all bodies that are arriving or waiting to be tokenized, together
 * @param unreadBytes how far a stream may run ahead of its reader, beyond the socket's buffers
 * @param unreadTimeout how long a reader may stay behind
 */
public record Limits(
        long maxBodyBytes, long heldBodyBytes, Duration uploadTimeout, long unreadBytes, Duration unreadTimeout) {
    private static final long MIB = 1 << 20;

    public static Limits withMaxBody(long maxBodyBytes) {
        long heldBodyBytes = Math.max(128 * MIB, 4 * maxBodyBytes);
        return new Limits(maxBodyBytes, heldBodyBytes, Duration.ofSeconds(60), MIB, Duration.ofSeconds(30));
    }
}
