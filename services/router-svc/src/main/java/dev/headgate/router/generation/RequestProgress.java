package dev.headgate.router.generation;

import dev.headgate.router.request.RequestTrace;
import java.time.Duration;

/** A request that has not ended, as far as it has come. */
public record RequestProgress(
        String requestId,
        String model,
        String tenant,
        int promptTokens,
        int cachedTokens,
        int outputTokens,
        Duration age,
        RequestTrace trace) {}
