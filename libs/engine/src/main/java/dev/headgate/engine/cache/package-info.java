/**
 * Which block lies where: page tables and the prefix cache on the device, and the tiers behind it. The engine's thread
 * owns every index but the disk's. Other threads only move bytes, and post what came of it.
 */
@NullMarked
package dev.headgate.engine.cache;

import org.jspecify.annotations.NullMarked;
