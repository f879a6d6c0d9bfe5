package dev.headgate.router.explain.report;

import dev.headgate.router.explain.recording.Absence;
import dev.headgate.router.explain.recording.Condition;
import dev.headgate.router.request.Diagnosis;

/** Each cause in a few plain words. */
public final class Headlines {
    private Headlines() {}

    /** For a request, or for trouble that is over. */
    public static String past(Diagnosis cause) {
        return switch (cause) {
            case ROUTER_RESTARTED -> "The router died and was restarted";
            case ROUTER_STALLED -> "The router stalled";
            case WORKER_DOWN -> "A worker was down";
            case SHUTTING_DOWN -> "Met a shutdown";
            case STARTING -> "Came during the start";
            case NOT_SERVING -> "No worker was in service";
            case WORKER_ERRORS -> "Failed on a worker";
            case TRANSFER_STALLED -> "KV transfer was late or failed";
            case INTAKE_FULL -> "Intake was full";
            case DECODE_KV_EXHAUSTED -> "Decode was full";
            case PREFILL_BACKLOG -> "Too many prompts";
            case DEADLINE_TOO_SHORT -> "Deadline too short";
            case TENANT_LIMITED -> "Tenant at its limit";
            case CLIENT_TIMEOUTS -> "Client timed out";
            case UNKNOWN -> "Slow, cause unknown";
            case CANCELLED -> "Cancelled by its client";
            case REJECTED -> "Rejected by its worker";
            case HEALTHY -> "No wait";
        };
    }

    static String present(Diagnosis cause, Condition now) {
        boolean stuck = now.absentFor(cause)
                .findFirst()
                .filter(absence -> absence.kind() == Absence.Kind.STUCK)
                .isPresent();
        return switch (cause) {
            case WORKER_DOWN ->
                (now.standstill() == cause ? "Not serving: a" : "A") + " worker is " + (stuck ? "stuck" : "down");
            case SHUTTING_DOWN ->
                now.draining()
                        ? "Shutting down"
                        : now.standstill() == cause
                                ? "Not serving: a worker is shutting down"
                                : "A worker is shutting down";
            case STARTING -> "Starting";
            case NOT_SERVING -> "Not serving";
            case WORKER_ERRORS -> "Requests fail on a worker";
            case TRANSFER_STALLED -> "KV transfers are late or failing";
            case INTAKE_FULL -> "Intake is full";
            case DECODE_KV_EXHAUSTED -> "Overloaded: decode is full";
            case PREFILL_BACKLOG -> "Overloaded: too many prompts";
            case TENANT_LIMITED -> "A tenant is at its limit";
            case CLIENT_TIMEOUTS -> "Clients time out";
            case ROUTER_RESTARTED, ROUTER_STALLED, DEADLINE_TOO_SHORT, UNKNOWN, CANCELLED, REJECTED, HEALTHY ->
                past(cause);
        };
    }
}
