package dev.headgate.launch;

import java.util.Locale;

/** The commands that take {@link Flags}: one for each {@link Role}, {@code serve}, {@code plan} and {@code doctor}. */
public enum Command {
    SERVE("Start the router and its workers, and restart any that dies."),
    ROUTER("Start a router: the public API, in front of running workers."),
    PREFILL("Start a prefill worker, which computes prompts."),
    DECODE("Start a decode worker, which generates tokens."),
    PLAN("Say, without loading it, what a model needs and what a device would hold."),
    DOCTOR("Check this host's GPUs, kernels, memory and way to the model hub.");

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
