package dev.headgate.runtime.cuda;

import dev.headgate.runtime.PoolBounds;
import java.util.List;
import java.util.function.Consumer;

/**
 * A step's launches, and the bounds within which they are safe.
 *
 * @param group query heads for each KV head, or 0 if every row takes decode attention
 * @param results where the sampler writes, sized for {@code maxDraws}
 */
record Recording(
        List<Consumer<BatchMetadata>> launches,
        int maxRows,
        int maxDraws,
        int vocabulary,
        PoolBounds pool,
        int group,
        List<KeyPieces.Reach> reaches,
        long results) {}
