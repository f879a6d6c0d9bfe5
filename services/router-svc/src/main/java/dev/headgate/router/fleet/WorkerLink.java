package dev.headgate.router.fleet;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.Claim;
import dev.headgate.protocol.message.Cost;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.message.Rivals;
import dev.headgate.protocol.message.TierUse;
import dev.headgate.protocol.message.ToWorker;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Network;
import dev.headgate.protocol.net.Route;
import java.net.URI;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** The router's standing connection to one worker's address, across that worker's restarts. */
public final class WorkerLink {
    private static final Logger LOG = Logger.getLogger(WorkerLink.class);
    private static final Duration RECONNECT_DELAY = Duration.ofMillis(250);

    /** Hears what changes a worker's use to the dispatcher. */
    public interface Listener {
        void onReport(WorkerLink worker);

        /** The start of the worker that was known is gone: it died, hangs or has restarted. */
        void onDown(WorkerLink worker);

        default void onUnreachable(WorkerLink worker) {}
    }

    /** Says why a worker that has become ready must not be used, if so. */
    interface Vetting {
        Optional<String> objection(WorkerLink worker, Fingerprint fingerprint);
    }

    private final URI url;
    private final LoadReport.Role role;
    private final long router;
    private final Loop loop;
    private final Network network;
    private final Listener listener;
    private final Vetting vetting;
    private final CacheMirror cache;
    private @Nullable LoadReport report;
    private LoadReport.State state = LoadReport.State.STARTING;
    private final Breaker breaker = new Breaker();
    private String lastConnectFailure = "";
    private WorkerStatus.Outages outages = WorkerStatus.Outages.NONE;
    private boolean doubted;
    private boolean drained;
    private boolean removed;
    private Cancellable connection = () -> {};
    private @Nullable Channel<LoadReport, ToWorker> reports;
    private long reportNanos;
    private Claim claimed = Claim.NONE;
    private long claimedNanos;

    WorkerLink(
            URI url,
            LoadReport.Role role,
            long router,
            Loop loop,
            Network network,
            Listener listener,
            Vetting vetting,
            CacheMirror cache) {
        this.cache = cache;
        this.vetting = vetting;
        this.url = url;
        this.role = role;
        this.router = router;
        this.loop = loop;
        this.network = network;
        this.listener = listener;
    }

    public URI url() {
        return url;
    }

    public LoadReport.Role role() {
        return role;
    }

    public LoadReport.State state() {
        return drained && state == LoadReport.State.READY ? LoadReport.State.DRAINING : state;
    }

    public boolean removed() {
        return removed;
    }

    /** Whether its circuit breaker would let an attempt through. */
    public boolean permitted() {
        return breaker.permits(loop.nanoTime());
    }

    /** Whether new work may go there. */
    public boolean usable() {
        return state() == LoadReport.State.READY && !doubted && permitted();
    }

    /** The worker turned a request away. It gets no work until its next report shows it ready. */
    public void doubt() {
        doubted = true;
    }

    public void attempted() {
        breaker.attempted(loop.nanoTime());
    }

    /** One fault can break many streams at once, so failures count once between two reports. */
    public void failed() {
        boolean counted = doubted;
        doubt();
        if (!counted && breaker.failed(loop.nanoTime())) {
            LOG.warnf("%s keeps failing, so its circuit breaker is open", this);
        }
    }

    public void succeeded() {
        if (breaker.open()) {
            LOG.infof("%s works again, so its circuit breaker is closed", this);
        }
        breaker.reset();
    }

    /** The last report of a worker that has been ready. */
    public LoadReport report() {
        return requireNonNull(report);
    }

    public LoadReport.Capacity capacity() {
        return requireNonNull(report().capacity());
    }

    public Cost cost() {
        return requireNonNull(report().cost());
    }

    public CacheMirror cache() {
        return cache;
    }

    /** Infinite for a tier that it lacks. */
    public double secondsPerByte(Tier tier) {
        for (TierUse use : report().tiers()) {
            if (use.tier() == tier) {
                return use.secondsPerByte();
            }
        }
        return Double.POSITIVE_INFINITY;
    }

    public long poolTokens() {
        return (long) capacity().pagesTotal() * capacity().pageTokens();
    }

    public int localPrefillTokens() {
        return requireNonNullElse(report().transfers(), LoadReport.Transfers.NONE)
                .localPrefillTokens();
    }

    public Peer peer() {
        return new Peer(url, report().identity().epoch());
    }

    /** The other routers that use it. */
    public Rivals rivals() {
        return report == null ? Rivals.NONE : requireNonNullElse(report.rivals(), Rivals.NONE);
    }

    /** What they have waiting, with its ages as of now. */
    public Claim.Queued rivalsQueued() {
        return rivals().claim().queued().after((loop.nanoTime() - reportNanos) / 1e9);
    }

    /** Tells the other routers, through the worker, unless what they know still holds. */
    public void claim(Claim latest) {
        Claim.Queued known = claimed.queued().after((loop.nanoTime() - claimedNanos) / 1e9);
        if (reports != null
                && !(latest.with(claimed.queued()).equals(claimed)
                        && latest.queued().resembles(known))) {
            reports.send(new ToWorker.Book(latest));
            claimed = latest;
            claimedNanos = loop.nanoTime();
        }
    }

    /** Whether it needs to hear of this router's claims: for other routers, or to forget an old one. */
    public boolean shared() {
        return rivals().routers() > 0 || !claimed.equals(Claim.NONE);
    }

    WorkerStatus status() {
        String problem =
                state == LoadReport.State.DOWN ? outages.lastReason() : report == null ? lastConnectFailure : "";
        return new WorkerStatus(
                role, url, state(), report, breaker.open(), drained ? outages.over() : outages, problem);
    }

    /** False if it was so already. */
    boolean setDrained(boolean value) {
        boolean changed = drained != value;
        drained = value;
        return changed;
    }

    void vetAgain() {
        if (state == LoadReport.State.READY) {
            vetting.objection(this, capacity().fingerprint()).ifPresent(this::down);
        }
    }

    void remove() {
        LOG.infof("%s was removed", this);
        removed = true;
        state = LoadReport.State.DOWN;
        disconnect();
        listener.onDown(this);
    }

    void connect() {
        var channel = Channel.connect(loop, network, url, Route.REPORTS, new Channel.Listener<LoadReport>() {
            @Override
            public void onMessage(LoadReport message) {
                update(message);
            }

            @Override
            public void onLost(String reason) {
                if (state != LoadReport.State.DOWN && report != null) {
                    // A worker that refuses to start says why itself.
                    down(state == LoadReport.State.STARTING ? Logger.Level.INFO : Logger.Level.WARN, reason);
                } else if (!reason.equals(lastConnectFailure)) {
                    LOG.infof("Waiting for %s: %s", WorkerLink.this, reason);
                    lastConnectFailure = reason;
                    listener.onUnreachable(WorkerLink.this);
                }
                connection = loop.schedule(RECONNECT_DELAY, WorkerLink.this::connect);
            }
        });
        connection = channel::close;
        reports = channel;
        claimed = Claim.NONE;
        channel.send(new ToWorker.Subscribe(Protocol.VERSION, router));
    }

    void disconnect() {
        connection.cancel();
        cache.forget();
    }

    private void update(LoadReport latest) {
        if (latest.identity().role() != role) {
            down("it is a " + name(latest.identity().role()) + " worker");
            return;
        }
        if (latest.state() == LoadReport.State.DOWN) {
            down("its engine is stuck or has failed");
            return;
        }
        if (report != null && !report.identity().equals(latest.identity())) {
            breaker.reset();
            cache.forget();
        }
        if (latest.state() == LoadReport.State.READY && state != LoadReport.State.READY) {
            Optional<String> objection =
                    vetting.objection(this, requireNonNull(latest.capacity()).fingerprint());
            if (objection.isPresent()) {
                down(objection.get());
                return;
            }
            LOG.infof("%s is ready", this);
            outages = outages.over();
        }
        report = latest;
        reportNanos = loop.nanoTime();
        state = latest.state();
        doubted = false;
        if (state == LoadReport.State.READY) {
            cache.follow(loop, network, url);
        }
        listener.onReport(this);
    }

    private void down(String reason) {
        down(Logger.Level.WARN, reason);
    }

    private void down(Logger.Level level, String reason) {
        if (state != LoadReport.State.DOWN) {
            LOG.logf(level, "%s is down: %s", this, reason);
            state = LoadReport.State.DOWN;
            outages = new WorkerStatus.Outages(outages.count() + (drained ? 0 : 1), reason, true);
            cache.forget();
            listener.onDown(this);
        }
    }

    private static String name(LoadReport.Role role) {
        return role.name().toLowerCase(Locale.ROOT);
    }

    @Override
    public String toString() {
        return name(role) + " worker " + url;
    }
}
