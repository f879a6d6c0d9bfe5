package dev.headgate.engine.index;

import dev.headgate.protocol.cache.PrefixHash;

/** Hears of keys as they enter and leave an index, on the thread that owns it. */
@FunctionalInterface
public interface KeyListener {
    void changed(PrefixHash key, boolean entered);
}
