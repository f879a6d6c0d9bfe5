package dev.headgate.router.dispatch;

import java.time.Duration;

/** A request that has not ended, as far as it has come. */
public record Underway(
        String requestId,
        String tenant,
        int promptTokens,
        int cachedTokens,
        int outputTokens,
        Duration age,
        Journey journey) {}
