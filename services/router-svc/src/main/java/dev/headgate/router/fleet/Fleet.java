package dev.headgate.router.fleet;

import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Network;
import java.net.URI;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.CompletableFuture;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** All the workers that the router knows. */
public final class Fleet {
    private static final Logger LOG = Logger.getLogger(Fleet.class);

    public static final int MAX_WORKERS = 1024;

    /** Of all workers together, at 12 to 24 bytes each. A block beyond them is served, but not predicted. */
    private static final int MOST_MIRRORED_BLOCKS = 12_000_000;

    private final long router;
    private final Loop loop;
    private final Network network;
    private final WorkerLink.Listener listener;
    private final Map<URI, WorkerLink> workers = new LinkedHashMap<>();
    private final Map<URI, WorkerStatus> statuses = new LinkedHashMap<>();
    /** Null until the router has read its own. */
    private @Nullable String config;

    private Roster roster = new Roster(List.of());
    private volatile List<WorkerStatus> snapshot = List.of();

    /** @param router a random number, by which workers tell this router from others */
    public Fleet(long router, Loop loop, Network network, WorkerLink.Listener dispatcher) {
        this.router = router;
        this.loop = loop;
        this.network = network;
        this.listener = new WorkerLink.Listener() {
            @Override
            public void onReport(WorkerLink worker) {
                publish(worker);
                dispatcher.onReport(worker);
            }

            @Override
            public void onDown(WorkerLink worker) {
                publish(worker);
                dispatcher.onDown(worker);
            }

            @Override
            public void onUnreachable(WorkerLink worker) {
                publish(worker);
            }
        };
    }

    /** From now on, a worker with another {@link Fingerprint#config} is refused: its tokens are not this router's. */
    public void requireConfig(String digest) {
        config = digest;
        List.copyOf(workers.values()).forEach(WorkerLink::vetAgain);
    }

    private boolean isForeign(Fingerprint fingerprint) {
        return config != null && !config.equals(fingerprint.config());
    }

    /** Adds a worker, or puts a drained one back in service. False if the address is known and that changes nothing. */
    public boolean add(URI url, LoadReport.Role role) {
        WorkerLink known = workers.get(url);
        if (known != null) {
            boolean resumed = known.role() == role && known.setDrained(false);
            publish(known);
            return resumed;
        }
        if (workers.size() >= MAX_WORKERS) {
            throw new IllegalStateException("a router holds at most " + MAX_WORKERS + " workers");
        }
        var worker = new WorkerLink(
                url,
                role,
                router,
                loop,
                network,
                listener,
                this::vet,
                new CacheMirror(() -> MOST_MIRRORED_BLOCKS / workers.size()));
        workers.put(url, worker);
        worker.connect();
        publish(worker);
        return true;
    }

    /** Sends a worker no new requests, and lets it finish those that it has. False if the address is unknown. */
    public boolean drain(URI url) {
        WorkerLink worker = workers.get(url);
        if (worker != null) {
            worker.setDrained(true);
            publish(worker);
        }
        return worker != null;
    }

    /** Forgets a worker, whose requests move at once. False if the address is unknown. */
    public boolean remove(URI url) {
        WorkerLink worker = workers.remove(url);
        if (worker != null) {
            worker.remove();
        }
        return worker != null;
    }

    public List<WorkerLink> ready(LoadReport.Role role) {
        return roster.ready(role);
    }

    /** The ready prefill workers with a decode worker's fingerprint. Equal decode workers get the same instance. */
    public List<WorkerLink> compatibleWith(WorkerLink decode) {
        return roster.compatibleWith(decode);
    }

    /** In any state. */
    public Collection<WorkerLink> workers() {
        return Collections.unmodifiableCollection(workers.values());
    }

    Map<URI, WorkerStatus> byUrl() {
        return Collections.unmodifiableMap(statuses);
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

    /** Empties every worker's cache down to {@code deepest}. Completes on the loop, with what went wrong on each. */
    public CompletableFuture<Map<URI, Optional<String>>> flush(Tier deepest) {
        return Flushing.start(loop, network, List.copyOf(workers.keySet()), deepest);
    }

    public void disconnect() {
        workers.values().forEach(WorkerLink::disconnect);
    }

    /**
     * A worker of another protocol is refused, and so is a decode worker of another model, since it would answer with
     * that model's tokens. Any other difference only keeps two workers from sharing pages.
     */
    private Optional<String> vet(WorkerLink newcomer, Fingerprint fingerprint) {
        if (fingerprint.protocolVersion() != Protocol.VERSION) {
            return Optional.of("it speaks protocol version " + fingerprint.protocolVersion() + ", and this router "
                    + Protocol.VERSION);
        }
        if (isForeign(fingerprint)) {
            return Optional.of("its config.json is not that of the router's --model-path");
        }
        for (WorkerLink other : workers.values()) {
            Fingerprint known = other.status()
                    .capacity()
                    .map(LoadReport.Capacity::fingerprint)
                    .orElse(null);
            if (other == newcomer || known == null || isForeign(known)) {
                continue;
            }
            if (other.role() != newcomer.role()) {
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

    private void publish(WorkerLink worker) {
        WorkerStatus status = worker.status();
        WorkerStatus before = worker.removed() ? statuses.remove(worker.url()) : statuses.put(worker.url(), status);
        snapshot = List.copyOf(statuses.values());
        if (before == null
                || before.state() != status.state()
                || !before.capacity().equals(status.capacity())) {
            roster = new Roster(workers.values());
        }
    }
}
