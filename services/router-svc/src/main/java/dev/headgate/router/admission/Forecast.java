package dev.headgate.router.admission;

import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.message.Claim;
import dev.headgate.router.placement.Booking;
import dev.headgate.router.placement.Job;
import dev.headgate.router.placement.Ledger;
import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Tenant;
import dev.headgate.router.workers.Worker;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;

/**
 * Plays the queue forward. A request starts once a worker is free for its prompt and decode has free capacity at that moment;
 * it then holds that capacity until its output is expected to end. Times are seconds from now.
 *
 * <p>Workers give the turn to the router whose queue has the oldest request. So a request goes after what peer
 * routers have waiting that is older than it, and than all those that it has passed here.
 */
final class Forecast {
    /**
     * @param queued until its prefill begins
     * @param own its own prefill
     * @param tenantBacklog how long its tenant's requests before it would take with the cluster to themselves
     * @param clusterSeconds its own prefill, spread over the workers that compute prompts
     */
    record Estimate(double queued, double own, double tenantBacklog, double clusterSeconds) {
        double firstToken() {
            return queued + own;
        }

        Estimate delayed(double seconds) {
            return new Estimate(queued + seconds, own, tenantBacklog + seconds, clusterSeconds);
        }

        /** For a request that starts now, on a worker with so much to do first. */
        Estimate placed(double pendingSeconds, double ownSeconds) {
            return new Estimate(pendingSeconds, ownSeconds, 0, clusterSeconds);
        }
    }

    private static final class Lane {
        final Worker worker;
        double freeAt;

        Lane(Worker worker, double freeAt) {
            this.worker = worker;
            this.freeAt = freeAt;
        }
    }

    private record Stream(double endsAt, double tokens) {}

    private final Ledger ledger;
    private final FairQueue<?> queue;
    private final OutputLengths outputs;
    private final List<Worker> decoders;
    private final List<Lane> lanes = new ArrayList<>();
    /** Of the decode workers that compute only short prompts and those whose KV transfer has failed. */
    private final List<Lane> localLanes = new ArrayList<>();

    private final Queue<Stream> streams = new PriorityQueue<>(Comparator.comparingDouble(Stream::endsAt));
    private final Map<Tenant, Double> tenantBacklogs = new HashMap<>();
    private final long streamCapacity;
    private final long tokenCapacity;

    /** The part of a request's pages that it does not share with others, as seen among those running. */
    private final double unshared;

    private final Claim.Queued peersQueued;
    /** For each place in this router's queue, the greatest age from there on; empty if no peer router has a queue. */
    private final double[] ages;

    private int booked;
    private double bookedPrefill;
    private double bookedStreams;
    private double bookedTokens;
    private double tokensHeld;
    private double clock;

    /** The parts of the clock in which prefill was free, and decode had no stream or no page left. */
    private double streamsFullSeconds;

    private double pagesFullSeconds;

    /** At least one decode worker must be ready. */
    Forecast(Ledger ledger, FairQueue<?> queue, OutputLengths outputs, long nowNanos) {
        this.ledger = ledger;
        this.queue = queue;
        this.outputs = outputs;
        this.decoders = ledger.decoders();
        this.streamCapacity = decoders.stream().mapToLong(ledger::maxRunning).sum();
        this.tokenCapacity = decoders.stream()
                .mapToLong(decode -> (long) decode.capacity().pagesTotal()
                        * decode.capacity().pageTokens())
                .sum();
        this.unshared = (decoders.stream().mapToLong(ledger::pagesTaken).sum() + 1.0)
                / (decoders.stream().mapToLong(ledger::pagesBooked).sum() + 1.0);
        List<Worker> promptWorkers = ledger.promptWorkers();
        Claim.Queued queued = Claim.Queued.NONE;
        for (Worker worker : promptWorkers) {
            lanes.add(new Lane(worker, ledger.pendingSeconds(worker, nowNanos)));
            queued = queued.plus(ledger.peers().claimOn(worker).queued());
        }
        this.peersQueued = new Claim.Queued(queued.seconds() / lanes.size(), queued.oldestAge(), queued.meanAge());
        this.ages = queued.any() ? queue.ages(nowNanos) : new double[0];
        for (int place = ages.length - 2; place >= 0; place--) {
            ages[place] = Math.max(ages[place], ages[place + 1]);
        }
        for (Worker decode : decoders) {
            if (!promptWorkers.contains(decode)) {
                localLanes.add(new Lane(decode, ledger.pendingSeconds(decode, nowNanos)));
            }
            holdRunning(decode, nowNanos);
            holdForPeers(decode, ledger.peers().claimOn(decode));
        }
    }

    /** Their ends are taken to be spread evenly around the mean. */
    private void holdForPeers(Worker decode, Claim claim) {
        int count = claim.requests();
        for (int i = 1; i <= count; i++) {
            hold(new Stream(
                    2.0 * i / (count + 1) * claim.streamSeconds() / count,
                    unshared * claim.pages() * decode.capacity().pageTokens() / count));
        }
    }

    private void holdRunning(Worker decode, long nowNanos) {
        Set<Booking> running = ledger.on(decode);
        double secondsPerToken = ledger.secondsPerToken(decode);
        Map<Worker, Double> pending = new HashMap<>();
        for (Booking booking : running) {
            double firstTokenAt = booking.pendingTokens() == 0
                    ? 0
                    : pending.computeIfAbsent(
                            booking.placement().promptWorker(), worker -> ledger.pendingSeconds(worker, nowNanos));
            hold(booking.job(), firstTokenAt, secondsPerToken);
        }
    }

    /** How long a request that came after all those booked would wait for prefill. */
    double backlog() {
        return Math.max(clock, firstFree(lanes)) + peersQueued.seconds();
    }

    /** For how long those booked so far take up whichever is scarcest: prefill, decode's streams, or its pages. */
    double bookedSeconds() {
        return Math.max(bookedPrefill, Math.max(bookedStreams / streamCapacity, bookedTokens / tokenCapacity));
    }

    /** What those booked so far mostly wait for. */
    Obstacle bottleneck() {
        if (streamsFullSeconds + pagesFullSeconds <= clock / 2) {
            return Obstacle.OTHER_PROMPTS;
        }
        return streamsFullSeconds >= pagesFullSeconds ? Obstacle.RUNNING_REQUESTS : Obstacle.KV_PAGES;
    }

    /** Books all that are queued before this job, and returns how many prompts are ahead of it, there or on a worker. */
    int bookUpTo(Job job) {
        for (Job ahead : queue) {
            if (ahead.equals(job)) {
                break;
            }
            book(ahead);
        }
        return booked
                + lanes.stream()
                        .mapToInt(lane -> ledger.promptsOn(lane.worker).size())
                        .sum();
    }

    /** Its prefill, spread over the workers that compute prompts. It is not booked. */
    double clusterSeconds(Job job) {
        Worker worker = soonest(lanes, job).worker;
        return job.computeSeconds(worker, job.matches().expectedAt(worker)) / lanes.size();
    }

    /** Puts a job after those booked so far. */
    Estimate book(Job job) {
        Worker decode = job.matches().bestDecode().orElse(decoders.getFirst());
        boolean local = job.localOnly() || job.isShortFor(decode);
        List<Lane> eligible = local && !localLanes.isEmpty() ? localLanes : lanes;
        clock = Math.max(clock, firstFree(eligible));
        awaitCapacity(footprint(job));
        Lane lane = soonest(eligible, job);
        Reuse reuse = job.matches().expectedAt(lane.worker);
        double start = Math.max(clock, lane.freeAt);
        double computing = job.computeSeconds(lane.worker, reuse);
        double own = reuse.loadSeconds() + computing;
        lane.freeAt = start + computing;

        double count = decoders.size();
        Stream stream = hold(
                job,
                start + own,
                decode.cost()
                        .decodeSeconds(1 + streams.size() / count, job.knownTokens() + tokensHeld / unshared / count));
        double clusterSeconds = computing / eligible.size();
        double tenantBacklog = tenantBacklogs.merge(job.tenant(), clusterSeconds, Double::sum) - clusterSeconds;
        bookedPrefill += clusterSeconds;
        bookedStreams += stream.endsAt() - start;
        bookedTokens += (stream.endsAt() - start) * stream.tokens();
        booked++;
        double peers = booked > ages.length ? 0 : peersQueued.secondsOlderThan(ages[booked - 1]);
        return new Estimate(start + peers, own, tenantBacklog + peers, clusterSeconds);
    }

    private static double firstFree(List<Lane> eligible) {
        return eligible.stream().mapToDouble(lane -> lane.freeAt).min().orElseThrow();
    }

    /** As the placer would choose. */
    private Lane soonest(List<Lane> eligible, Job job) {
        Lane best = eligible.getFirst();
        double bestAt = Double.POSITIVE_INFINITY;
        for (Lane lane : eligible) {
            double firstTokenAt = Math.max(clock, lane.freeAt) + job.prefillSeconds(lane.worker);
            if (firstTokenAt < bestAt) {
                best = lane;
                bestAt = firstTokenAt;
            }
        }
        return best;
    }

    private void awaitCapacity(double tokens) {
        while (!streams.isEmpty()
                && (streams.element().endsAt() <= clock
                        || streams.size() >= streamCapacity
                        || tokensHeld + tokens > tokenCapacity)) {
            double wait = Math.max(0, streams.element().endsAt() - clock);
            if (streams.size() >= streamCapacity) {
                streamsFullSeconds += wait;
            } else {
                pagesFullSeconds += wait;
            }
            Stream ended = streams.remove();
            clock = Math.max(clock, ended.endsAt());
            tokensHeld -= ended.tokens();
        }
    }

    private Stream hold(Job job, double firstTokenAt, double secondsPerToken) {
        var stream = new Stream(firstTokenAt + outputs.remaining(job) * secondsPerToken, footprint(job));
        hold(stream);
        return stream;
    }

    private void hold(Stream stream) {
        streams.add(stream);
        tokensHeld += stream.tokens();
    }

    /** Pool tokens, averaged over the rest of its output. */
    private double footprint(Job job) {
        return unshared * job.knownTokens()
                + outputs.remaining(job) / 2
                + decoders.getFirst().capacity().pageTokens();
    }
}
