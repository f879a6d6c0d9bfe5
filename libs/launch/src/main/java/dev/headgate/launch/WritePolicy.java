package dev.headgate.launch;

/** When a page is copied from the KV pool to the host cache. */
public enum WritePolicy {
    /** As soon as it is full. */
    WRITE_THROUGH,
    /** Only when it is about to be evicted. */
    WRITE_BACK
}
