package dev.headgate.router.placement;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.router.workers.Worker;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where an attempt runs.
 *
 * @param prefill null if no prefill worker can serve this decode worker
 * @param local whether decode computes the prompt. It may still need {@code prefill} to resume after a preemption.
 * @param reuse what the caches are expected to supply
 * @param overtakes whether its prompt goes before a long one that is under way
 */
public record Placement(Worker decode, @Nullable Worker prefill, boolean local, Reuse reuse, boolean overtakes) {
    public Worker promptWorker() {
        return local ? decode : requireNonNull(prefill);
    }

    /** Whether the prompt's worker needs what decode has on its disk. */
    public boolean usesDecodesDisk() {
        return local || reuse.deepest() == Tier.PEER;
    }

    /** False for a short prompt that decode keeps, though a prefill worker could take it. */
    boolean takesATurn() {
        return !local || prefill == null;
    }

    public List<Worker> workers() {
        return local ? List.of(decode) : List.of(decode, promptWorker());
    }

    Placement overtaking() {
        return new Placement(decode, prefill, local, reuse, true);
    }
}
