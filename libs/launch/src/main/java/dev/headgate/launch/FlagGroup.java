package dev.headgate.launch;

/** The headings under which {@code --help} and the manual list the flags, in their order. */
public enum FlagGroup {
    MODEL("Model"),
    HTTP("HTTP server"),
    SECURITY("Keys and TLS"),
    SCHEDULING("Admission and scheduling"),
    WORKERS("Workers and KV transfer"),
    SPECULATION("Speculative decoding"),
    DEVICES("Devices"),
    KV_CACHE("KV cache"),
    MONITORING("Monitoring"),
    GENERAL("General");

    private final String heading;

    FlagGroup(String heading) {
        this.heading = heading;
    }

    public String heading() {
        return heading;
    }
}
