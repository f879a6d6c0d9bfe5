package dev.headgate.router.workers;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import java.net.URI;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** The workers of one model. */
public final class Fleet {
    private static final Logger LOG = Logger.getLogger(Fleet.class);

    public static final int MAX_WORKERS = 1024;

    /** Hears what changes a worker's use to the dispatcher. */
    public interface Listener {
        void onReport(Worker worker);

        /** The start of the worker that was known is gone: it died, hangs, has restarted or was removed. */
        void onDown(Worker worker);
    }

    private final Loop loop;

    private final Listener listener;
    private final Map<URI, Worker> workers = new LinkedHashMap<>();
    private final Map<URI, WorkerStatus> statuses = new LinkedHashMap<>();
    /** Null until the router has read its own. */
    private @Nullable String config;

    private Roster roster = new Roster(List.of());
    private volatile List<WorkerStatus> snapshot = List.of();
    private volatile boolean canServe;

    public Fleet(Loop loop, Listener listener) {
        this.loop = loop;

        this.listener = listener;
    }

    /** From now on, a worker with another {@link Fingerprint#config} is refused: its tokens are not this router's. */
    public void requireConfig(String digest) {
        config = digest;
        List.copyOf(workers.values()).forEach(worker -> worker.health().vetAgain());
    }

    private boolean isForeign(Fingerprint fingerprint) {
        return config != null && !config.equals(fingerprint.config());
    }

    /** Adds a worker, or puts a drained one back in service. False if the address is known and that changes nothing. */
    public boolean add(URI url, WorkerKind kind, Worker.Factory factory) {
        Worker known = workers.get(url);
        if (known != null) {
            boolean resumed = known.health().kind() == kind && known.health().setDrained(false);
            publish(known.health());
            return resumed;
        }
        if (workers.size() >= MAX_WORKERS) {
            throw new IllegalStateException("a router holds at most " + MAX_WORKERS + " workers");
        }
        Worker worker = factory.create(new WorkerHealth(url, kind, loop, this));
        workers.put(url, worker);
        worker.connect();
        publish(worker.health());
        return true;
    }

    /** A drained worker gets no new requests, and finishes those that it has. False if the address is unknown. */
    public boolean setDrained(URI url, boolean drained) {
        Worker worker = workers.get(url);
        if (worker != null) {
            worker.health().setDrained(drained);
            publish(worker.health());
        }
        return worker != null;
    }

    /** Forgets a worker, whose requests move at once. False if the address is unknown. */
    public boolean remove(URI url) {
        Worker worker = workers.remove(url);
        if (worker != null) {
            worker.health().remove();
            worker.disconnect();
            publish(worker.health());
            listener.onDown(worker);
        }
        return worker != null;
    }

    /** The decode workers that are ready. */
    public List<Worker> decoders() {
        return roster.decoders();
    }

    /** The ready prefill workers with a decode worker's fingerprint. Equal decode workers get the same instance. */
    public List<Worker> compatibleWith(Worker decode) {
        return roster.compatibleWith(decode);
    }

    /** In any state. */
    public Collection<Worker> workers() {
        return Collections.unmodifiableCollection(workers.values());
    }

    public Optional<WorkerStatus> statusOf(URI url) {
        return Optional.ofNullable(statuses.get(url));
    }

    /** Whether any decode worker is ready. Any thread may ask. */
    public boolean canServe() {
        return canServe;
    }

    /** Any thread may ask. */
    public List<WorkerStatus> snapshot() {
        return snapshot;
    }

    /** Any thread may ask. It is the smallest limit, so that a request can move to any worker. */
    public OptionalInt maxSequenceTokens() {
        return snapshot.stream()
                .flatMap(worker -> worker.capacity().stream())
                .mapToInt(LoadReport.Capacity::maxSequenceTokens)
                .min();
    }

    /**
     * A worker of another protocol is refused, and so is a decode worker of another model, since it would answer with
     * that model's tokens. Any other difference only keeps two workers from sharing pages.
     */
    Optional<String> vet(WorkerHealth newcomer, Fingerprint fingerprint) {
        if (fingerprint.protocolVersion() != Protocol.VERSION) {
            return Optional.of("it speaks protocol version " + fingerprint.protocolVersion() + ", and this router "
                    + Protocol.VERSION);
        }
        if (isForeign(fingerprint)) {
            return Optional.of("its config.json is not that of the router's --model-path");
        }
        for (Worker worker : workers.values()) {
            WorkerHealth other = worker.health();
            Fingerprint known = other.status()
                    .capacity()
                    .map(LoadReport.Capacity::fingerprint)
                    .orElse(null);
            if (other == newcomer || known == null || isForeign(known)) {
                continue;
            }
            if (other.role() != newcomer.role() && !newcomer.kind().isEngine()) {
                fingerprint
                        .difference(known)
                        .ifPresent(part ->
                                LOG.warnf("%s cannot share pages with %s: they differ in %s", newcomer, other, part));
            } else if (other.role() == LoadReport.Role.DECODE
                    && fingerprint.modelDifference(known).isPresent()) {
                return fingerprint.modelDifference(known).map(part -> "it differs from " + other + " in " + part);
            }
        }
        return Optional.empty();
    }

    void onReport(URI url) {
        Worker worker = requireNonNull(workers.get(url));
        publish(worker.health());
        listener.onReport(worker);
    }

    void onDown(URI url) {
        Worker worker = requireNonNull(workers.get(url));
        publish(worker.health());
        listener.onDown(worker);
    }

    void publish(WorkerHealth worker) {
        WorkerStatus status = worker.status();
        WorkerStatus before = worker.removed() ? statuses.remove(worker.url()) : statuses.put(worker.url(), status);
        snapshot = List.copyOf(statuses.values());
        if (before == null
                || before.state() != status.state()
                || !before.capacity().equals(status.capacity())
                || worker.removed()) {
            roster = new Roster(workers.values());
            canServe = !roster.decoders().isEmpty();
        }
    }
}
