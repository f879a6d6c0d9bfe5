package dev.headgate.launch;

/** How weights are narrowed as they load. */
public enum Quantization {
    NONE,
    INT8
}
