package dev.headgate.engine.cache;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PrefixHash;

/** A block, wherever it lies. */
record BlockId(Block.Kind kind, PrefixHash key) {}
