package dev.headgate.launch;

/** How the router chooses among prefill workers. */
public enum PlacementPolicy {
    /** The one with the earliest predicted first token, given what each has cached. */
    CACHE_AWARE,
    ROUND_ROBIN
}
