package dev.headgate.router.workers.headgate;

import static java.util.Objects.requireNonNull;

import com.carrotsearch.hppc.LongByteHashMap;
import dev.headgate.protocol.cache.PrefixHash;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.CacheChanges;
import dev.headgate.protocol.message.ToCache;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Network;
import dev.headgate.protocol.net.Route;
import java.net.URI;
import java.util.List;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** What one worker holds in each tier, as it has told the router. It only predicts: the worker looks for itself. */
final class CacheMirror {
    private static final List<Tier> TIERS = List.of(Tier.values());

    private final IntSupplier mostBlocks;

    /** By brief key, a bit for each tier. */
    private final LongByteHashMap tiers = new LongByteHashMap();

    private @Nullable Channel<CacheChanges, ToCache> stream;

    CacheMirror(IntSupplier mostBlocks) {
        this.mostBlocks = mostBlocks;
    }

    /** The nearest tier that has the block. */
    @Nullable
    Tier find(PrefixHash key) {
        int bits = tiers.get(key.brief());
        return bits == 0 ? null : TIERS.get(Integer.numberOfTrailingZeros(bits));
    }

    void prefetch(ToCache.Prefetch wanted) {
        if (stream != null) {
            stream.send(wanted);
        }
    }

    /** Does nothing while it is following already. A stream that breaks leaves the mirror empty until the next call. */
    void follow(Loop loop, Network network, URI worker) {
        if (stream != null) {
            return;
        }
        stream = Channel.connect(loop, network, worker, Route.CACHE, new Channel.Listener<CacheChanges>() {
            @Override
            public void onMessage(CacheChanges message) {
                apply(message);
                if (message.full()) {
                    requireNonNull(stream).send(new ToCache.More());
                }
            }

            @Override
            public void onLost(String reason) {
                forget();
            }
        });
        stream.send(new ToCache.More());
    }

    void forget() {
        if (stream != null) {
            stream.close();
            stream = null;
        }
        tiers.release();
    }

    private void apply(CacheChanges message) {
        int bit = 1 << TIERS.indexOf(message.tier());
        int most = mostBlocks.getAsInt();
        for (long change : message.changes()) {
            long key = CacheChanges.brief(change);
            int before = tiers.get(key);
            int after = CacheChanges.entered(change) ? before | bit : before & ~bit;
            if (after == 0) {
                tiers.remove(key);
            } else if (before != 0 || tiers.size() < most) {
                tiers.put(key, (byte) after);
            }
        }
    }
}
