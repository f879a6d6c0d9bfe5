package dev.headgate.runtime;

/** Where attention layers of one shape keep their keys and values. */
public sealed interface KvCache permits PagedKv, WindowKv {
    KvShape shape();

    PoolBounds bounds();

    Device.Memory memory();
}
