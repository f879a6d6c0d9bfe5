package dev.headgate.engine.model.layer;

import static java.util.Objects.requireNonNull;

import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.runtime.DeltaShape;
import dev.headgate.runtime.DeltaState;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.MixerOperations;
import dev.headgate.runtime.PagedKv;
import dev.headgate.runtime.PoolBounds;
import dev.headgate.runtime.Shard;
import dev.headgate.runtime.WindowKv;
import java.util.List;
import java.util.Locale;

/**
 * Where a model's mixers keep what they know of a sequence. Attention has pages, except that a window may have a ring in
 * the recurrent state instead. A delta net's matrices are there too.
 */
final class CachePlan {
    /** Pages name a prefix for the cache, so even a model that has nothing to put in them needs some. */
    private static final int EMPTY_ROW_BYTES = 32;

    private final ElementType type;
    private final List<SelfAttention> paged;
    private final List<SelfAttention> ringed;
    private final List<DeltaNet> deltaNets;

    CachePlan(List<DecoderLayer> blocks, ElementType type) {
        this.type = type;
        List<SelfAttention> storing = mixers(blocks, SelfAttention.class).stream()
                .filter(SelfAttention::stores)
                .toList();
        this.paged = storing.stream().filter(attention -> !attention.hasRing()).toList();
        this.ringed = storing.stream().filter(SelfAttention::hasRing).toList();
        this.deltaNets = mixers(blocks, DeltaNet.class);
        if (!ringed.isEmpty() && !deltaNets.isEmpty()) {
            throw new IllegalArgumentException("a recurrent state has either windows or a delta net");
        }
    }

    private static <T> List<T> mixers(List<DecoderLayer> blocks, Class<T> kind) {
        return blocks.stream()
                .map(DecoderLayer::mixer)
                .filter(kind::isInstance)
                .map(kind::cast)
                .toList();
    }

    /** @throws ModelFileException if a sequence's state would be too large */
    CacheLayout layout() {
        String format = type.name().toLowerCase(Locale.ROOT);
        CacheLayout.Tail tail = null;
        if (!ringed.isEmpty()) {
            KvShape kv = shape(ringed, Shard.WHOLE);
            tail = tail(
                    format,
                    kv.kvHeads(),
                    kv.pageBytes() * WindowKv.ringPages(ringed.getFirst().window()));
        } else if (!deltaNets.isEmpty()) {
            DeltaShape delta = deltaNets.getFirst().shape(deltaNets.size(), Shard.WHOLE);
            tail = tail("float32", deltaNets.getFirst().divisibleHeads(), delta.headBytes() * delta.keyHeads());
        }
        CacheLayout.Group group = paged.isEmpty()
                ? new CacheLayout.Group("empty", format, requireNonNull(tail).heads(), 1, EMPTY_ROW_BYTES)
                : new CacheLayout.Group(
                        "kv",
                        format,
                        paged.getFirst().heads().kv(),
                        1,
                        shape(paged, Shard.WHOLE).rowBytes());
        return new CacheLayout(KvShape.PAGE_TOKENS, List.of(group), tail);
    }

    private static CacheLayout.Tail tail(String format, int heads, long bytes) {
        if (bytes > Integer.MAX_VALUE) {
            throw new ModelFileException(
                    "a sequence's recurrent state would take " + bytes + " bytes, and the limit is 2 GiB");
        }
        return new CacheLayout.Tail(format, heads, (int) (bytes / heads));
    }

    /** What attention multiplies for each token of context, over the model's width. */
    double growingWidth() {
        return paged.stream()
                .mapToDouble(attention -> 2.0 * attention.heads().queryWidth())
                .sum();
    }

    private KvShape shape(List<SelfAttention> layers, Shard shard) {
        Heads heads = layers.getFirst().heads();
        return new KvShape(layers.size(), shard.size(heads.kv()), heads.size(), type);
    }

    Places places(Shard rank, PoolShape pool, Device.Memory memory) {
        return new Places(rank, pool, memory);
    }

    /** Gives each mixer of one rank its place, in the order in which they load. */
    final class Places {
        /** This rank's part of the cache, which its neighbours hold too if there are fewer parts than ranks. */
        final Shard shard;

        private final PoolBounds bounds;
        private final long firstState;
        private final Device.Memory memory;
        private int pagedLayers;
        private int stateLayers;

        private Places(Shard rank, PoolShape pool, Device.Memory memory) {
            CacheLayout layout = layout();
            this.shard = rank.coarsened(layout.partsAmong(rank.count()));
            this.bounds = new PoolBounds(KvShape.PAGE_TOKENS, pool.pages(), pool.tails());
            this.firstState = pool.pages() * layout.blockBytes(Block.Kind.PAGE) / shard.count();
            this.memory = memory;
        }

        /** A layer that stores nothing reads those of the last of its kind. */
        MixerOperations.Attention of(SelfAttention attention) {
            int step = attention.stores() ? 1 : 0;
            if (attention.hasRing()) {
                stateLayers += step;
                var ring = new WindowKv(shape(ringed, shard), attention.window(), bounds, firstState, memory);
                return new MixerOperations.Attention(ring, stateLayers - 1, attention.window());
            }
            pagedLayers += step;
            return new MixerOperations.Attention(
                    new PagedKv(shape(paged, shard), bounds.pages(), memory), pagedLayers - 1, attention.window());
        }

        DeltaState states() {
            return new DeltaState(deltaNets.getFirst().shape(deltaNets.size(), shard), bounds, firstState, memory);
        }

        int nextState() {
            return stateLayers++;
        }

        /** Whether every mixer that stores anything has had its place. */
        boolean allTaken() {
            return pagedLayers + stateLayers == paged.size() + ringed.size() + deltaNets.size();
        }
    }
}
