package dev.headgate.router.workers;

import java.net.URI;
import org.jspecify.annotations.Nullable;

/**
 * A worker as an operator has listed it.
 *
 * @param host the name behind {@code url}'s address, for the Host header and TLS
 * @param model the name by which clients ask for what it serves; null for the default, or an engine's own names
 * @param bootstrapPort of an SGLang prefill worker; null to ask it
 */
public record Listing(
        URI url,
        WorkerKind kind,
        String host,
        @Nullable String model,
        @Nullable Integer bootstrapPort) {
    public Listing(URI url, WorkerKind kind, @Nullable String model, @Nullable Integer bootstrapPort) {
        this(url, kind, url.getHost(), model, bootstrapPort);
    }

    Listing resolvedTo(URI address) {
        return new Listing(address, kind, host, model, bootstrapPort);
    }
}
