package dev.headgate.router.api.pipeline;

import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Usage;
import org.jspecify.annotations.Nullable;

/** Turns what a generator says of one request into its reply. It is made on the text pool, and used on the request's event loop. */
interface Responder {
    /** Call once. */
    GenerationRequest request(RequestContext context);

    /** Whether {@link #onEvent} has any use for it. Any thread may ask. */
    default boolean hears(Generator.Event event) {
        return true;
    }

    /** @param event any but the last */
    void onEvent(Generator.Event event, Generator.Handle handle);

    /** What the client has been sent, once the request has ended. */
    Usage usage(Outcome outcome);

    void onEnd(EndReason reason);

    /** @param name null for whatever its name is */
    void abortIfNamed(@Nullable String name, Generator.Handle handle);
}
