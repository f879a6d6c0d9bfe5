package dev.headgate.protocol.message;

import com.fasterxml.jackson.annotation.JsonTypeInfo;
import org.jspecify.annotations.Nullable;

/** What the router sends on a request's stream. Closing the stream aborts the request. */
@JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME, property = "type")
public sealed interface ToDecode {

    /**
     * @param decode the worker that this is meant for, at the address where prefill can reach it too
     * @param prefill without one, decode computes the prompt itself
     * @param useDisk false if prefill has as much. Loading it first would then only delay the transfer session.
     */
    record Start(
            Peer decode, Generation generation, @Nullable Peer prefill, boolean useDisk) implements ToDecode {}
}
