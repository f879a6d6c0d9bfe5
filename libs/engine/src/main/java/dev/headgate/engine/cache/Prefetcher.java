package dev.headgate.engine.cache;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.ToCache;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.concurrent.Executor;

/** Reads blocks from disk into host memory for a request that is still in a router's queue. */
final class Prefetcher {
    private final CacheStorage storage;
    private final HostTier host;
    private final Executor reader;
    private final Set<PrefixHash> underWay = new HashSet<>();
    private int pinnedCells;

    Prefetcher(CacheStorage storage) {
        this.storage = storage;
        this.host = storage.host();
        this.reader = storage.background().thread("cache-prefetch");
    }

    void prefetch(ToCache.Prefetch wanted) {
        DiskTier disk = storage.disk();
        if (disk == null) {
            return;
        }
        List<HostTier.Entry> entries = new ArrayList<>();
        if (wanted.tail() != null) {
            claim(Block.Kind.TAIL, wanted.tail()).ifPresent(entries::add);
        }
        wanted.pages().forEach(key -> claim(Block.Kind.PAGE, key).ifPresent(entries::add));
        if (entries.isEmpty()) {
            return;
        }
        int era = host.era();
        reader.execute(() -> {
            List<OptionalInt> seals = entries.stream()
                    .map(entry -> disk.store.read(entry.key(), host.pieces(entry)))
                    .toList();
            storage.engine().execute(() -> keep(entries, seals, era));
        });
    }

    private Optional<HostTier.Entry> claim(Block.Kind kind, PrefixHash key) {
        if (storage.find(kind, key) != Tier.DISK || underWay.contains(key) || !host.hasShareFor(kind, pinnedCells)) {
            return Optional.empty();
        }
        Optional<HostTier.Entry> allocated = host.allocate(kind, key);
        if (allocated.isPresent()) {
            underWay.add(key);
            pinnedCells += host.cellsFor(kind);
        }
        return allocated;
    }

    /** A block that could not be read is left for the load to find and remove. */
    private void keep(List<HostTier.Entry> entries, List<OptionalInt> seals, int era) {
        for (int i = entries.size() - 1; i >= 0; i--) {
            HostTier.Entry entry = entries.get(i);
            if (seals.get(i).isPresent() && era == host.era()) {
                host.publish(entry, seals.get(i).getAsInt());
                storage.countLoaded(Tier.DISK, entry.kind());
            }
            host.release(entry);
            underWay.remove(entry.key());
            pinnedCells -= entry.cells().length;
        }
    }
}
