package dev.headgate.protocol.transport;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/**
 * A UCX worker, and the thread that drives it. That thread starts and ends this process's reads and, where the network
 * has no RDMA, answers those of its peers. It sleeps while there are none.
 */
final class UcxProgress implements AutoCloseable {
    private static final Duration TICK = Duration.ofMillis(100);
    private static final Duration STOP_PATIENCE = Duration.ofSeconds(5);

    private final Libucp ucp;
    private final long context;
    private final Duration timeout;
    private final byte[] address;
    private final Thread thread;

    /** Each transfer session has only a few blocks under way, which bounds it. */
    private final Queue<UcxLink.Read> inbox = new ConcurrentLinkedQueue<>();

    private final Map<String, UcxLink> byEpoch = new HashMap<>();
    private final List<UcxLink> links = new ArrayList<>();

    /** Replaced and destroyed under the lock, since other threads signal it. */
    private long worker;

    private volatile boolean closed;

    /** @param onStart runs first on the new thread */
    UcxProgress(Libucp ucp, long context, Duration timeout, Runnable onStart) {
        this.ucp = ucp;
        this.context = context;
        this.timeout = timeout;
        this.worker = ucp.createWorker(context);
        this.address = ucp.addressOf(worker);
        this.thread = Thread.ofPlatform().daemon().name("ucx").start(() -> run(onStart));
    }

    /** It holds for as long as this worker only lends. */
    byte[] address() {
        return address;
    }

    synchronized void submit(UcxLink.Read read) {
        if (closed) {
            read.result().completeExceptionally(new IOException("the transport is closed"));
        } else {
            inbox.add(read);
            ucp.signal(worker);
        }
    }

    private void run(Runnable onStart) {
        try {
            onStart.run();
            while (!closed) {
                for (UcxLink.Read read; (read = inbox.poll()) != null; ) {
                    start(read);
                }
                boolean busy = ucp.progress(worker);
                review();
                if (!busy && inbox.isEmpty()) {
                    ucp.await(worker, TICK);
                }
            }
        } finally {
            synchronized (this) {
                closed = true;
                destroyWorker();
            }
            inbox.forEach(read -> read.result().completeExceptionally(new IOException("the transport is closed")));
        }
    }

    private void start(UcxLink.Read read) {
        UcxLink link = byEpoch.get(read.epoch());
        if (link == null || !link.usable()) {
            try {
                link = new UcxLink(ucp, worker, read.source(), timeout);
            } catch (UcxException e) {
                read.result().completeExceptionally(e);
                return;
            }
            byEpoch.put(read.epoch(), link);
            links.add(link);
        }
        link.start(read);
    }

    private void review() {
        long now = System.nanoTime();
        if (links.removeIf(link -> link.review(now))) {
            byEpoch.values().retainAll(links);
        }
        if (links.stream().anyMatch(link -> link.stuck(now))) {
            synchronized (this) {
                destroyWorker();
                worker = ucp.createWorker(context);
            }
        }
    }

    private void destroyWorker() {
        List<CompletableFuture<@Nullable Void>> lost =
                links.stream().flatMap(link -> link.abandon().stream()).toList();
        links.clear();
        byEpoch.clear();
        if (worker != 0) {
            ucp.destroyWorker(worker);
            worker = 0;
        }
        lost.forEach(result -> result.completeExceptionally(new IOException("the UCX worker was stopped")));
    }

    /** False while UCX may still use the context. */
    boolean stopped() {
        return !thread.isAlive();
    }

    @Override
    public void close() {
        closed = true;
        try {
            thread.join(STOP_PATIENCE);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }
}
