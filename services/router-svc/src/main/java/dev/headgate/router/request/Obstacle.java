package dev.headgate.router.request;

/** What was seen to keep a request waiting. A wait without one is not put down to anything. */
public enum Obstacle {
    OTHER_PROMPTS(Diagnosis.PREFILL_BACKLOG),
    KV_PAGES(Diagnosis.DECODE_KV_EXHAUSTED),
    /** {@code --max-running-requests}, or another engine's slots. */
    RUNNING_REQUESTS(Diagnosis.DECODE_KV_EXHAUSTED),
    NO_WORKER(Diagnosis.WORKER_DOWN),
    STUCK_WORKER(Diagnosis.WORKER_DOWN),
    OPEN_BREAKER(Diagnosis.WORKER_ERRORS);

    public final Diagnosis cause;

    Obstacle(Diagnosis cause) {
        this.cause = cause;
    }
}
