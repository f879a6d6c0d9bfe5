package dev.headgate.launch;

import java.util.Locale;

/** How a decode worker reads KV pages from a prefill worker. */
public enum TransportKind {
    AUTO,
    SHM,
    HTTP2,
    CUDA_IPC,
    UCX;

    /** As the flag spells it. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
