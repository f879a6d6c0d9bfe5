package dev.headgate.router.workers;

import dev.headgate.protocol.message.LoadReport.Role;
import java.net.URI;

/** What an operator has said that a worker is. */
public enum WorkerKind {
    PREFILL("prefill", Role.PREFILL),
    DECODE("decode", Role.DECODE),
    /** Another engine that computes both prompts and output. */
    ENGINE("regular", Role.DECODE),
    ENGINE_PREFILL("prefill", Role.PREFILL),
    ENGINE_DECODE("decode", Role.DECODE);

    private final String label;
    private final Role role;

    WorkerKind(String label, Role role) {
        this.label = label;
        this.role = role;
    }

    public static WorkerKind of(Role role, boolean engine) {
        return switch (role) {
            case PREFILL -> engine ? ENGINE_PREFILL : PREFILL;
            case DECODE -> engine ? ENGINE_DECODE : DECODE;
        };
    }

    /** Its role as operators read it, in SGLang's words. */
    public String label() {
        return label;
    }

    public Role role() {
        return role;
    }

    /** Whether it is another engine than Headgate. */
    public boolean isEngine() {
        return this != PREFILL && this != DECODE;
    }

    /** As logs and explanations name it. */
    public String at(URI url) {
        return noun() + " " + url;
    }

    public String noun() {
        return this == ENGINE ? "engine" : label + " worker";
    }
}
