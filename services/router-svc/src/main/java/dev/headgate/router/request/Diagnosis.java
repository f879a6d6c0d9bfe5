package dev.headgate.router.request;

import com.fasterxml.jackson.annotation.JsonValue;
import java.util.Locale;

/** Why a request was slow or refused. Where several hold at once, the earlier is more likely to be the root. */
public enum Diagnosis {
    WORKER_DOWN,
    TRANSFER_STALLED,
    DECODE_KV_EXHAUSTED,
    PREFILL_BACKLOG,
    TENANT_LIMITED,
    CLIENT_TIMEOUTS,
    HEALTHY;

    @JsonValue
    public String code() {
        return name().toLowerCase(Locale.ROOT);
    }
}
