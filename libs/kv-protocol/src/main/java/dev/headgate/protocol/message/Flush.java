package dev.headgate.protocol.message;

import dev.headgate.protocol.cache.Tier;
import org.jspecify.annotations.Nullable;

/** Asks a worker to forget what it has cached, in every tier down to {@code deepest}. */
public record Flush(Tier deepest) {
    /** @param problem null if the tiers are empty */
    public record Answer(@Nullable String problem) {}
}
