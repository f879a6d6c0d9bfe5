package dev.headgate.router.workers;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import java.net.URI;
import java.util.Optional;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** Whether one worker may be given work: its reports, its failures, and what the operator has said. */
public final class WorkerHealth {
    private static final Logger LOG = Logger.getLogger(WorkerHealth.class);

    private final URI url;
    private final WorkerKind kind;
    private final Loop loop;
    private final Fleet fleet;
    private final Breaker breaker = new Breaker();
    private @Nullable LoadReport report;
    private LoadReport.State state = LoadReport.State.STARTING;
    private String lastConnectFailure = "";
    private Outages outages = Outages.NONE;
    private boolean doubted;
    private boolean drained;
    private boolean removed;

    WorkerHealth(URI url, WorkerKind kind, Loop loop, Fleet fleet) {
        this.url = url;
        this.kind = kind;
        this.loop = loop;
        this.fleet = fleet;
    }

    public URI url() {
        return url;
    }

    public WorkerKind kind() {
        return kind;
    }

    public LoadReport.Role role() {
        return kind.role();
    }

    public LoadReport.State state() {
        return drained && state == LoadReport.State.READY ? LoadReport.State.DRAINING : state;
    }

    public @Nullable LoadReport lastReport() {
        return report;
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

    /** Whether its circuit breaker is open, so that an attempt on it is a trial. */
    public boolean onTrial() {
        return breaker.open();
    }

    public void succeeded() {
        if (breaker.open()) {
            LOG.infof("%s works again, so its circuit breaker is closed", this);
        }
        breaker.reset();
    }

    public void onReport(LoadReport latest) {
        if (latest.identity().role() != role()) {
            down(
                    Outages.Kind.REJECTED,
                    "it is a " + WorkerKind.of(latest.identity().role(), false).label() + " worker");
            return;
        }
        if (latest.state() == LoadReport.State.DOWN) {
            down(Outages.Kind.STUCK, "its engine is stuck or has failed");
            return;
        }
        if (report != null && !report.identity().equals(latest.identity())) {
            breaker.reset();
        }
        if (latest.state() == LoadReport.State.READY && state != LoadReport.State.READY) {
            if (!passesVetting(latest)) {
                return;
            }
            LOG.infof("%s is ready", this);
            outages = outages.over();
        }
        report = latest;
        state = latest.state();
        doubted = false;
        fleet.onReport(url);
    }

    public void onUnreachable(Outages.Kind how, String reason) {
        if (state != LoadReport.State.DOWN && report != null) {
            boolean stopped = drained || status().leaving();
            down(stopped ? Outages.Kind.STOPPED : how, stopped ? "it has shut down" : reason);
        } else if (!reason.equals(lastConnectFailure)) {
            LOG.infof("Waiting for %s: %s", this, reason);
            lastConnectFailure = reason;
            fleet.publish(this);
        }
    }

    public WorkerStatus status() {
        String problem =
                state == LoadReport.State.DOWN ? outages.lastReason() : report == null ? lastConnectFailure : "";
        return new WorkerStatus(
                kind, url, state(), report, breaker.open(), drained ? outages.over() : outages, problem);
    }

    /** False if it was so already. */
    boolean setDrained(boolean value) {
        boolean changed = drained != value;
        drained = value;
        return changed;
    }

    void vetAgain() {
        if (state == LoadReport.State.READY) {
            passesVetting(requireNonNull(report));
        }
    }

    void remove() {
        LOG.infof("%s was removed", this);
        removed = true;
        if (state != LoadReport.State.DOWN) {
            outages = new Outages(outages.count(), Outages.Kind.STOPPED, "it was removed", true);
        }
        state = LoadReport.State.DOWN;
    }

    private boolean passesVetting(LoadReport ready) {
        Optional<String> objection =
                fleet.vet(this, requireNonNull(ready.capacity()).fingerprint());
        objection.ifPresent(reason -> down(Outages.Kind.REJECTED, reason));
        return objection.isEmpty();
    }

    private void down(Outages.Kind how, String reason) {
        if (state != LoadReport.State.DOWN) {
            // A worker that refuses to start says why itself.
            boolean expected =
                    how == Outages.Kind.STOPPED || (how == Outages.Kind.LOST && state == LoadReport.State.STARTING);
            LOG.logf(expected ? Logger.Level.INFO : Logger.Level.WARN, "%s is down: %s", this, reason);
            state = LoadReport.State.DOWN;
            outages = new Outages(outages.count() + (drained ? 0 : 1), how, reason, true);
            fleet.onDown(url);
        }
    }

    @Override
    public String toString() {
        return kind.at(url);
    }
}
