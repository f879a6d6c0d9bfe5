package dev.headgate.router.explain.recording;

import dev.headgate.protocol.message.Startup;
import dev.headgate.router.request.Diagnosis;
import org.jspecify.annotations.Nullable;

/**
 * A listed worker that takes no work, or does none.
 *
 * @param role as the worker's name begins, such as "decode worker"; empty in a record of an earlier release
 * @param reason why it went down, or has not answered; else empty
 * @param startup how far its start has come, if it is starting and has answered
 * @param others listed workers of its model and role
 * @param spares those of the others that are ready
 */
public record Absence(
        String worker,
        String role,
        Kind kind,
        String reason,
        @Nullable Startup startup,
        int others,
        int spares) {
    public enum Kind {
        LOST(Diagnosis.WORKER_DOWN),
        STUCK(Diagnosis.WORKER_DOWN),
        REJECTED(Diagnosis.WORKER_DOWN),
        NEVER_ANSWERED(Diagnosis.WORKER_DOWN),
        /** It shut down, and has had time to come back. */
        STAYS_AWAY(Diagnosis.WORKER_DOWN),
        /** Its circuit breaker is open. */
        FAILING(Diagnosis.WORKER_ERRORS),
        LEAVING(Diagnosis.SHUTTING_DOWN),
        STARTING(Diagnosis.STARTING),
        DRAINED(Diagnosis.NOT_SERVING);

        /** If requests cannot be served for it. */
        public final Diagnosis cause;

        Kind(Diagnosis cause) {
            this.cause = cause;
        }
    }
}
