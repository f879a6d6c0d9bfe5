package dev.headgate.protocol.cache;

import java.lang.foreign.MemorySegment;

/**
 * A block's bytes on their way to a peer.
 *
 * @param sent call it once, when nothing reads them any more
 */
public record Outgoing(MemorySegment bytes, Runnable sent) {
    public static Outgoing of(MemorySegment bytes) {
        return new Outgoing(bytes, () -> {});
    }
}
