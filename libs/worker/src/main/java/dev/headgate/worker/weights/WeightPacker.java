package dev.headgate.worker.weights;

import dev.headgate.engine.model.Weights;
import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.TensorInfo;
import dev.headgate.protocol.FileFailures;
import dev.headgate.runtime.cpu.PackedWeights;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.DoubleConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** Fills the matrices of a worker's CPU ranks once their model is compiled: from the cache, or else from the checkpoint. */
public final class WeightPacker {
    private static final Logger LOG = Logger.getLogger(WeightPacker.class);

    private final Weights weights;
    private final List<PackedWeights> ranks;
    private final List<List<Weights.Deferred>> deferred;
    private final Supplier<String> digests;
    private final DoubleConsumer progress;
    private @Nullable String digest;

    /**
     * @param digests reads the whole checkpoint for its digest
     * @param progress hears what share is packed, on any thread
     */
    public WeightPacker(Weights weights, List<PackedWeights> ranks, Supplier<String> digests, DoubleConsumer progress) {
        this.weights = weights;
        this.ranks = ranks;
        this.deferred = Stream.<List<Weights.Deferred>>generate(ArrayList::new)
                .limit(ranks.size())
                .toList();
        this.digests = digests;
        this.progress = progress;
    }

    /** What that rank's model is to be compiled with. */
    public Weights forRank(int rank) {
        return weights.deferring(deferred.get(rank)::add);
    }

    /** Packs into the worker's own memory, and returns the checkpoint's digest. */
    public String pack() {
        if (digest == null) {
            List<Weights.Deferred> all = deferred.stream().flatMap(List::stream).toList();
            var done = new AtomicInteger();
            all.parallelStream().forEach(matrix -> {
                matrix.write().run();
                synchronized (done) {
                    progress.accept((double) done.incrementAndGet() / all.size());
                }
            });
            digest = digests.get();
        }
        return digest;
    }

    /** The same in memory that the host's workers share, if the cache can be used. */
    public String share(WeightCache cache, Checkpoint checkpoint) {
        try {
            PackedFile file = cache.obtain(
                    key(checkpoint),
                    ranks.stream().mapToLong(PackedWeights::bytes).sum(),
                    () -> {
                        String packed = pack();
                        return new WeightCache.Contents(
                                ranks.stream()
                                        .flatMap(rank -> rank.contents().stream())
                                        .toList(),
                                packed);
                    });
            long at = 0;
            for (PackedWeights rank : ranks) {
                rank.adopt(file.weights().asSlice(at));
                at += rank.bytes();
            }
            return file.digest();
        } catch (IOException e) {
            String packed = pack();
            LOG.warnf(
                    "The packed weights cannot be kept in %s (%s), so each worker packs and holds its own; see --weight-cache-dir",
                    cache.folder(), FileFailures.reason(e));
            return packed;
        }
    }

    /**
     * A file's time of change, unlike its time of modification, cannot be carried over by a copy. The tensors' places count
     * too: a file that is replaced after its header was read is packed wrongly, and no later start may find that.
     */
    static String identity(Checkpoint checkpoint) throws IOException {
        var identity = new StringJoiner("\n");
        for (Path file :
                checkpoint.tensors().stream().map(TensorInfo::file).distinct().toList()) {
            Map<String, Object> stamps = Files.readAttributes(file, "unix:size,lastModifiedTime,ctime");
            identity.add(file.toRealPath() + " " + new TreeMap<>(stamps));
        }
        checkpoint
                .tensors()
                .forEach(tensor -> identity.add(tensor.name() + " " + tensor.type() + " " + tensor.fileOffset()));
        return identity.toString();
    }

    private String key(Checkpoint checkpoint) throws IOException {
        var key = new StringJoiner("\n").add(identity(checkpoint));
        for (int rank = 0; rank < ranks.size(); rank++) {
            key.add(ranks.get(rank).layout());
            deferred.get(rank).forEach(matrix -> key.add(matrix.module()));
        }
        return key.toString();
    }
}
