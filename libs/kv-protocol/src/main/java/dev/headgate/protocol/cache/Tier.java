package dev.headgate.protocol.cache;

import java.util.Locale;

/** Where a worker can get a block from, nearest first. */
public enum Tier {
    /** The pool that the kernels use. On a CPU that is host memory too. */
    DEVICE,
    HOST,
    DISK,
    /** The decode worker that has opened a transfer session, which may hold what it generated in an earlier turn. */
    PEER;

    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
