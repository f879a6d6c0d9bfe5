package dev.headgate.protocol.transport;

import dev.headgate.protocol.cache.RankMemory;
import dev.headgate.protocol.message.Exposure;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** An endpoint to one start of one prefill worker, and the reads under way on it. Only the progress thread uses it. */
final class UcxLink {
    private static final Duration IDLE_LIFETIME = Duration.ofMinutes(1);
    private static final Duration CANCEL_PATIENCE = Duration.ofSeconds(2);

    /** @param registration of the memory that the run lands in */
    record Read(
            String epoch,
            Exposure.Ucx source,
            Destination.Run run,
            long registration,
            CompletableFuture<@Nullable Void> result) {}

    private record Pending(Read read, long request, long sinceNanos) {}

    private final Libucp ucp;
    private final Duration timeout;
    private final long endpoint;
    private final List<Long> keys = new ArrayList<>();
    private final List<Pending> pending = new ArrayList<>();
    private long lastEventNanos = System.nanoTime();
    private @Nullable String failure;
    private long closeRequest;

    UcxLink(Libucp ucp, long worker, Exposure.Ucx peer, Duration timeout) {
        this.ucp = ucp;
        this.timeout = timeout;
        this.endpoint = ucp.connect(worker, peer.worker());
    }

    boolean usable() {
        return failure == null;
    }

    void start(Read read) {
        Destination.Run run = read.run();
        List<Exposure.Region> regions = read.source().regions();
        RankMemory memory = run.to().memory();
        lastEventNanos = System.nanoTime();
        try {
            memory.bindThread();
            while (keys.size() < regions.size()) {
                keys.add(ucp.unpackKey(endpoint, regions.get(keys.size()).key()));
            }
        } catch (RuntimeException e) {
            read.result().completeExceptionally(e);
            close(String.valueOf(e.getMessage()));
            return;
        }
        long request = ucp.get(
                endpoint,
                memory.address() + run.to().offset(),
                read.registration(),
                regions.get(run.part()).address() + run.offset(),
                keys.get(run.part()),
                run.to().bytes());
        pending.add(new Pending(read, request, lastEventNanos));
    }

    /** Ends the reads that UCX has let go of, and no others, since those may still land. True once the link is gone. */
    boolean review(long nowNanos) {
        pending.removeIf(this::ended);
        if (pending.isEmpty() && nowNanos - lastEventNanos > IDLE_LIFETIME.toNanos()) {
            close("idle");
        } else if (!pending.isEmpty() && nowNanos - pending.getFirst().sinceNanos() > timeout.toNanos()) {
            close("not read within " + timeout.toMillis() + " ms");
        }
        if (usable() || !pending.isEmpty() || ucp.poll(closeRequest) == Libucp.IN_PROGRESS) {
            return false;
        }
        keys.forEach(ucp::destroyKey);
        return true;
    }

    private boolean ended(Pending one) {
        int status = ucp.poll(one.request());
        if (status == Libucp.OK && usable()) {
            one.read().result().complete(null);
        } else if (status != Libucp.IN_PROGRESS) {
            close(ucp.describe(status));
            one.read().result().completeExceptionally(new IOException(failure));
        }
        return status != Libucp.IN_PROGRESS;
    }

    void close(String reason) {
        if (usable()) {
            failure = reason;
            lastEventNanos = System.nanoTime();
            closeRequest = ucp.closeByForce(endpoint);
        }
    }

    /** Whether UCX has failed to cancel its reads. Only the end of its worker stops them then. */
    boolean stuck(long nowNanos) {
        return !usable() && nowNanos - lastEventNanos > CANCEL_PATIENCE.toNanos();
    }

    /** @return the results to fail once the worker is destroyed */
    List<CompletableFuture<@Nullable Void>> abandon() {
        keys.forEach(ucp::destroyKey);
        return pending.stream().map(one -> one.read().result()).toList();
    }
}
