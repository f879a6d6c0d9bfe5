package dev.headgate.launch;

import java.util.Locale;

/** The commands that take {@link Flags}: one for each {@link Role}, {@code serve} and {@code plan}. */
public enum Command {
    SERVE("Start the router and its workers, and restart any that dies."),
    ROUTER("Start a router: the public API, in front of running workers."),
    PREFILL("Start a prefill worker, which computes prompts."),
    DECODE("Start a decode worker, which generates tokens."),
    PLAN("Say, without loading it, what a model needs and what a device would hold.");

    private final String summary;

    Command(String summary) {
        this.summary = summary;
    }

    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }

    public String summary() {
        return summary;
    }
}
