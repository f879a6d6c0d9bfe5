package dev.headgate.engine.cache;

import static java.util.Objects.requireNonNull;

import com.carrotsearch.hppc.LongArrayDeque;
import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.CacheChanges;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/** The changes to a worker's cache that one router has yet to hear of. Any thread may use it. */
public final class CacheWatch implements AutoCloseable {
    /** Beyond this, new blocks go unreported, which only makes the router expect less. Removals get as much again. */
    private static final int MOST_UNHEARD = 4 << 20;

    private final Map<Tier, LongArrayDeque> unheard = new EnumMap<>(Tier.class);
    private final Runnable onChange;
    private final Consumer<CacheWatch> onClose;
    private int count;

    CacheWatch(Runnable onChange, Consumer<CacheWatch> onClose) {
        this.onChange = onChange;
        this.onClose = onClose;
    }

    synchronized void add(Tier tier, PrefixHash key, boolean entered) {
        if (count < (entered ? MOST_UNHEARD : 2 * MOST_UNHEARD)) {
            unheard.computeIfAbsent(tier, _ -> new LongArrayDeque()).addLast(CacheChanges.of(key, entered));
            if (count++ == 0) {
                onChange.run();
            }
        }
    }

    /** The oldest changes to one tier. The next call back comes only after this has been empty. */
    public synchronized Optional<CacheChanges> take() {
        return unheard.keySet().stream().findFirst().map(this::take);
    }

    private CacheChanges take(Tier tier) {
        LongArrayDeque queue = requireNonNull(unheard.get(tier));
        long[] changes = new long[Math.min(queue.size(), CacheChanges.MOST)];
        Arrays.setAll(changes, _ -> queue.removeFirst());
        count -= changes.length;
        if (queue.isEmpty()) {
            unheard.remove(tier);
        }
        return new CacheChanges(tier, changes);
    }

    @Override
    public void close() {
        onClose.accept(this);
    }
}
