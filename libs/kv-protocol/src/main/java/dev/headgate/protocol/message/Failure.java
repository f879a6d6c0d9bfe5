package dev.headgate.protocol.message;

/** The last message of a stream that could not do its work. It never holds prompt text. */
public record Failure(Cause cause, String message) implements FromDecode, FromPrefill {

    public enum Cause {
        /** The request can never run on this worker. */
        INVALID_REQUEST,
        /** No token can continue the output as its grammar demands, or finding one takes too long. */
        GRAMMAR_FAILED,
        /** The worker is starting, full or stopping, or is not the start that the message was meant for. */
        UNAVAILABLE,
        /** Prefill and decode hold different weights or cache formats. */
        MISMATCH,
        /** Prefill could not be reached, refused the transfer session, or left before it confirmed the lease. */
        PREFILL_LOST,
        /** Pages were short, unreadable or unlike their checksums. */
        KV_DAMAGED,
        /** The model failed while running. */
        ENGINE_FAILED
    }
}
