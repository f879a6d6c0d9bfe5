package dev.headgate.router.request;

import com.fasterxml.jackson.annotation.JsonValue;
import java.util.Locale;

/** Why a request was slow or not served. Where several hold at once, the earlier is more likely to be the root. */
public enum Diagnosis {
    ROUTER_RESTARTED,
    ROUTER_STALLED,
    WORKER_DOWN,
    SHUTTING_DOWN,
    STARTING,
    NOT_SERVING,
    WORKER_ERRORS,
    TRANSFER_STALLED,
    INTAKE_FULL,
    DECODE_KV_EXHAUSTED,
    PREFILL_BACKLOG,
    DEADLINE_TOO_SHORT,
    TENANT_LIMITED,
    CLIENT_TIMEOUTS,
    UNKNOWN,
    /** Only of a request. */
    CANCELLED,
    /** Only of a request. */
    REJECTED,
    HEALTHY;

    /** Whether it takes capacity away, and so can bring about a queue. */
    public boolean disrupts() {
        return compareTo(TRANSFER_STALLED) <= 0;
    }

    public boolean queues() {
        return this == DECODE_KV_EXHAUSTED || this == PREFILL_BACKLOG;
    }

    /** Whether it says nothing against the cluster. */
    public boolean isOrdinary() {
        return compareTo(CANCELLED) >= 0;
    }

    @JsonValue
    public String code() {
        return name().toLowerCase(Locale.ROOT);
    }
}
