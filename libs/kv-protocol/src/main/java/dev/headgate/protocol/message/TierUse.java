package dev.headgate.protocol.message;

import dev.headgate.protocol.cache.Tier;

/**
 * One tier of one worker's cache.
 *
 * @param usedBytes on disk, of all the workers that share the folder
 * @param secondsPerByte how fast blocks come from there to the device
 * @param loadedTokens read from there since the worker's start
 * @param droppedBlocks those that were meant for this tier and could not be written
 */
public record TierUse(
        Tier tier, long usedBytes, long capacityBytes, double secondsPerByte, long loadedTokens, long droppedBlocks) {}
