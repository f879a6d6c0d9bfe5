package dev.headgate.router.request;

import com.fasterxml.jackson.annotation.JsonValue;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** The stages of a request's timeline. */
public enum Phase {
    /** Its body is uploaded and tokenized. */
    INTAKE(Diagnosis.HEALTHY),
    /** In the router's queue, whose cause is whatever held up its head. */
    QUEUED(Diagnosis.UNKNOWN),
    /** Decode finds pages for it, and loads what it has cached. */
    DECODE_WAIT(Diagnosis.UNKNOWN),
    /** Its transfer session is open, and prefill has not begun on it. */
    PREFILL_WAIT(Diagnosis.UNKNOWN),
    PREFILL(Diagnosis.HEALTHY),
    /** From its first token until decode has the last page. */
    TRANSFER(Diagnosis.TRANSFER_STALLED),
    DECODE(Diagnosis.HEALTHY),
    /** From giving up its pages until its next token. */
    PREEMPTED(Diagnosis.DECODE_KV_EXHAUSTED);

    /** What a long stay points to, unless an {@link Obstacle} was seen. */
    public final Diagnosis suggests;

    Phase(Diagnosis suggests) {
        this.suggests = suggests;
    }

    /** Those in which the dispatcher has the request. */
    public static List<Phase> afterIntake() {
        return Stream.of(values()).filter(phase -> phase != INTAKE).toList();
    }

    @JsonValue
    public String code() {
        return name().toLowerCase(Locale.ROOT);
    }
}
