package dev.headgate.worker;

import dev.headgate.protocol.message.Claim;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Rivals;
import dev.headgate.protocol.message.ToWorker;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.net.Wire;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Keeps each subscribed router's view of this worker, and of its peer routers' claims on it, fresh.
 *
 * <p>The turn goes to the router with the oldest queued request, so that the queues drain as one. All routers must list
 * the same workers, since one that waits for free capacity on a decode worker keeps its turn at prefill.
 */
public final class Reports {
    static final Duration CHECK_INTERVAL = Duration.ofMillis(100);

    /** An unchanged report is repeated this often, which tells a router that had doubts that the worker is well. */
    private static final int CHECKS_PER_REPEAT = 5;

    private final Loop loop;
    private final long startNanos;
    private final List<Subscription> subscriptions = new ArrayList<>();
    private final Supplier<LoadReport> source;

    public Reports(Loop loop, Supplier<LoadReport> source) {
        this.loop = loop;
        this.startNanos = loop.nanoTime();
        this.source = source;
    }

    public Wire.Acceptor acceptor() {
        return Channel.acceptor(loop, Route.REPORTS, Subscription::new);
    }

    private double uptime() {
        return (loop.nanoTime() - startNanos) / 1e9;
    }

    private final class Subscription implements Channel.Listener<ToWorker> {
        private final Channel<ToWorker, LoadReport> router;
        /** Ages here count from the worker's start, so that they do not change as time passes. */
        private Claim claim = Claim.NONE;

        private long lot;
        private @Nullable LoadReport sent;
        private Rivals sentPeerRouters = Rivals.NONE;
        private int checksSinceSent;
        private Cancellable timer = () -> {};

        Subscription(Channel<ToWorker, LoadReport> router) {
            this.router = router;
        }

        @Override
        public void onMessage(ToWorker message) {
            switch (message) {
                case ToWorker.Subscribe subscribe -> {
                    lot = new SplittableRandom(subscribe.router()
                                    ^ source.get().identity().epoch().hashCode())
                            .nextLong();
                    subscriptions.remove(this);
                    subscriptions.add(this);
                    timer.cancel();
                    check();
                }
                case ToWorker.Book(Claim latest) ->
                    claim = latest.with(latest.queued().after(-uptime()));
            }
            subscriptions.forEach(Subscription::sendIfUrgent);
        }

        private void check() {
            LoadReport report = source.get();
            Rivals peerRouters = peerRouters();
            if (!report.equals(sent)
                    || !peerRouters.equals(sentPeerRouters)
                    || ++checksSinceSent >= CHECKS_PER_REPEAT) {
                send(report, peerRouters);
            }
            timer = loop.schedule(CHECK_INTERVAL, this::check);
        }

        /** What decides whether a router may place a request here cannot wait for the next check. */
        private void sendIfUrgent() {
            Rivals peerRouters = peerRouters();
            if (peerRouters.routers() != sentPeerRouters.routers()
                    || peerRouters.first() != sentPeerRouters.first()
                    || peerRouters.claim().promptTokens()
                            != sentPeerRouters.claim().promptTokens()
                    || peerRouters.claim().requests() != sentPeerRouters.claim().requests()) {
                send(source.get(), peerRouters);
            }
        }

        private void send(LoadReport report, Rivals peerRouters) {
            router.send(peerRouters.routers() == 0 ? report : report.with(peerRouters.after(uptime())));
            sent = report;
            sentPeerRouters = peerRouters;
            checksSinceSent = 0;
        }

        private Rivals peerRouters() {
            Rivals all = Rivals.NONE;
            for (Subscription other : subscriptions) {
                if (other != this) {
                    all = new Rivals(
                            all.routers() + 1,
                            all.claim().plus(other.claim),
                            all.first() || other.oldestAge() > oldestAge(),
                            all.favoured() || other.lot > lot);
                }
            }
            return all;
        }

        private double oldestAge() {
            return claim.queued().any() ? claim.queued().oldestAge() : Double.NEGATIVE_INFINITY;
        }

        @Override
        public void onLost(String reason) {
            timer.cancel();
            subscriptions.remove(this);
            subscriptions.forEach(Subscription::sendIfUrgent);
        }
    }
}
