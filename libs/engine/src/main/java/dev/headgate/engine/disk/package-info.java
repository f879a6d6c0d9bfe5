/**
 * The disk tier: a folder of blocks that several processes share under one cap. All of its I/O blocks, so the engine's
 * thread only ever looks keys up.
 */
@NullMarked
package dev.headgate.engine.disk;

import org.jspecify.annotations.NullMarked;
