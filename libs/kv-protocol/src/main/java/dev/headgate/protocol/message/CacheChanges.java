package dev.headgate.protocol.message;

import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.Tier;

/**
 * What has entered and left one tier of a worker's cache, in order.
 *
 * @param changes each is a {@link PrefixHash#brief()}, plus one if the block entered
 */
public record CacheChanges(Tier tier, long[] changes) {
    public static final int MOST = 16_384;

    public static long of(PrefixHash key, boolean entered) {
        return key.brief() + (entered ? 1 : 0);
    }

    public static long brief(long change) {
        return change & ~1L;
    }

    public static boolean entered(long change) {
        return (change & 1) == 1;
    }

    /** After a full message the worker waits for {@link ToCache.More}, so that a large cache cannot flood the stream. */
    public boolean full() {
        return changes.length >= MOST;
    }
}
