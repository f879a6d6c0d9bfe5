package dev.headgate.decode;

import static java.util.Objects.requireNonNull;

import dev.headgate.engine.Job;
import dev.headgate.engine.JobEvent;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.Outgoing;
import dev.headgate.protocol.handover.Borrower;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.message.ToDecode;
import dev.headgate.protocol.message.ToPrefill;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Network;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.net.Wire;
import dev.headgate.protocol.transport.Http2Transport;
import dev.headgate.protocol.transport.KvTransport;
import dev.headgate.worker.Backend;
import dev.headgate.worker.Worker;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Serves the routers' request streams, and counts what their KV transfers read. */
public final class RequestStreams implements Http2Transport.Finder {
    private final Worker worker;
    private final Network network;
    private final KvTransport transport;
    private final int localPrefillTokens;
    private final Consumer<Duration> transferTimes;
    private final Map<String, JobEvent.Reserved> sessions = new HashMap<>();
    private final AtomicLong bytesRead = new AtomicLong();
    private volatile @Nullable String lastTransport;

    /** @param transferTimes hears how long each completed KV transfer was reading */
    public RequestStreams(
            Worker worker,
            Network network,
            KvTransport transport,
            int localPrefillTokens,
            Consumer<Duration> transferTimes) {
        this.transferTimes = transferTimes;
        this.worker = worker;
        this.network = network;
        this.transport = transport;
        this.localPrefillTokens = localPrefillTokens;
    }

    public Wire.Acceptor acceptor() {
        return Channel.acceptor(worker.loop(), Route.GENERATE, router -> new RequestStream(this, worker, router));
    }

    /** Any thread may ask. */
    public LoadReport.Transfers transfers() {
        long prefilled = worker.backend()
                .map(backend -> backend.engine().totals().prefilledTokens())
                .orElse(0L);
        return new LoadReport.Transfers(lastTransport, bytesRead.get(), prefilled, localPrefillTokens);
    }

    Job job(ToDecode.Start start) {
        return start.prefill() == null
                ? Job.Generate.locally(start.generation())
                : new Job.Generate(start.generation(), localPrefillTokens, start.useDisk());
    }

    @Override
    public @Nullable Supplier<Outgoing> find(String sessionId, Block.Kind kind, int index) {
        JobEvent.Reserved reserved = sessions.get(sessionId);
        return reserved == null || reserved.held().find(kind, index) == null
                ? null
                : () -> worker.backend()
                        .orElseThrow()
                        .pool()
                        .outgoing(kind, reserved.slots().of(kind, index));
    }

    /** Prefill may read what the reservation holds until {@link #closeSession}. */
    Borrower openSession(
            ToDecode.Start start, String sessionId, JobEvent.Reserved reserved, Borrower.Listener listener) {
        Backend backend = worker.backend().orElseThrow();
        Peer prefill = requireNonNull(start.prefill());
        sessions.put(sessionId, reserved);
        return new Borrower(
                new Borrower.Context(worker.loop(), worker.background(), network, transport, backend.pool()),
                prefill,
                new ToPrefill.Open(
                        sessionId,
                        prefill.epoch(),
                        backend.fingerprint(),
                        reserved.generation(),
                        reserved.held(),
                        start.decode()),
                reserved.slots(),
                listener);
    }

    void closeSession(String sessionId) {
        sessions.remove(sessionId);
    }

    void countTransfer(Duration readingTime) {
        transferTimes.accept(readingTime);
    }

    void countRead(String transportName, long bytes) {
        lastTransport = transportName;
        bytesRead.addAndGet(bytes);
    }
}
