package dev.headgate.protocol.message;

import com.fasterxml.jackson.annotation.JsonTypeInfo;

/** What the router sends on a worker's report stream. */
@JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME, property = "type")
public sealed interface ToWorker {

    /** @param router a random number that names one start of the router */
    record Subscribe(int protocolVersion, long router) implements ToWorker {}

    /** Replaces the router's last claim. It is sent only while the worker reports other routers. */
    record Book(Claim claim) implements ToWorker {}
}
