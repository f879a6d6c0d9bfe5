package dev.headgate.protocol.message;

import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.headgate.protocol.cache.PrefixHash;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the router sends on a worker's cache stream. */
@JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME, property = "type")
public sealed interface ToCache {
    /** Asks for all that the cache holds and then for every change; and again after each full {@link CacheChanges}. */
    record More() implements ToCache {}

    /** A queued request will want these blocks, so those that are only on disk should move to host memory. */
    record Prefetch(List<PrefixHash> pages, @Nullable PrefixHash tail) implements ToCache {}
}
