package dev.headgate.protocol.message;

import com.fasterxml.jackson.annotation.JsonTypeInfo;

/** What decode answers on a request's stream: progress, tokens, then {@link Finished} or a {@link Failure}. */
@JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME, property = "type")
public sealed interface FromDecode permits Progress, Token, FromDecode.Reached, FromDecode.Finished, Failure {
    enum Milestone {
        /** Decode has reserved pages and opened a transfer session. */
        ROOM_OPENED,
        /** The KV transfer is complete: prefill has confirmed the pages. */
        HANDED_OVER,
        PREEMPTED
    }

    /** For the request's timeline. */
    record Reached(Milestone milestone) implements FromDecode {}

    record Finished(FinishReason reason) implements FromDecode {}
}
