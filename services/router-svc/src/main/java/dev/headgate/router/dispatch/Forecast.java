package dev.headgate.router.dispatch;

import dev.headgate.protocol.cache.Reuse;
import dev.headgate.protocol.message.Claim;
import dev.headgate.router.fleet.WorkerLink;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;

/**
 * Plays the queue forward. A request starts once a worker is free for its prompt and decode has room at that moment;
 * it then holds that room until its output is expected to end. Times are seconds from now.
 *
 * <p>Workers give the turn to the router whose queue has the oldest request. So a request goes after what other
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
        final WorkerLink worker;
        double freeAt;

        Lane(WorkerLink worker, double freeAt) {
            this.worker = worker;
            this.freeAt = freeAt;
        }
    }

    private record Stream(double endsAt, double tokens) {}

    private final OutputLengths outputs;
    private final List<WorkerLink> decoders;
    private final List<Lane> lanes = new ArrayList<>();
    /** Of the decode workers that compute only short prompts and those whose hand-over has failed. */
    private final List<Lane> localLanes = new ArrayList<>();

    private final Queue<Stream> streams = new PriorityQueue<>(Comparator.comparingDouble(Stream::endsAt));
    private final Map<Tenant, Double> tenantBacklogs = new HashMap<>();
    private final long streamCapacity;
    private final long tokenCapacity;

    /** The part of a request's pages that it does not share with others, as seen among those running. */
    private final double unshared;

    private final Claim.Queued rivalsQueued;
    /** For each place in this router's queue, the greatest age from there on; empty if no rival has a queue. */
    private final double[] ages;

    private int booked;
    private double bookedPrefill;
    private double bookedStreams;
    private double bookedTokens;
    private double tokensHeld;
    private double clock;

    /** The part of the clock in which prefill was free and decode had no room. */
    private double roomSeconds;

    /** At least one decode worker must be ready. */
    Forecast(Ledger ledger, FairQueue queue, OutputLengths outputs, long nowNanos) {
        this.outputs = outputs;
        this.decoders = ledger.decoders();
        this.streamCapacity = decoders.stream().mapToLong(ledger::maxRunning).sum();
        this.tokenCapacity = decoders.stream().mapToLong(WorkerLink::poolTokens).sum();
        this.unshared = (decoders.stream().mapToLong(ledger::pagesTaken).sum() + 1.0)
                / (decoders.stream().mapToLong(ledger::pagesBooked).sum() + 1.0);
        List<WorkerLink> promptWorkers = ledger.promptWorkers();
        Claim.Queued queued = Claim.Queued.NONE;
        for (WorkerLink worker : promptWorkers) {
            lanes.add(new Lane(worker, ledger.pendingSeconds(worker, nowNanos)));
            queued = queued.plus(worker.rivalsQueued());
        }
        this.rivalsQueued = new Claim.Queued(queued.seconds() / lanes.size(), queued.oldestAge(), queued.meanAge());
        this.ages = queued.any() ? queue.ages(nowNanos) : new double[0];
        for (int place = ages.length - 2; place >= 0; place--) {
            ages[place] = Math.max(ages[place], ages[place + 1]);
        }
        for (WorkerLink decode : decoders) {
            if (!promptWorkers.contains(decode)) {
                localLanes.add(new Lane(decode, ledger.pendingSeconds(decode, nowNanos)));
            }
            holdRunning(ledger, decode, nowNanos);
            holdRivals(decode);
        }
    }

    /** Their ends are taken to be spread evenly around the mean. */
    private void holdRivals(WorkerLink decode) {
        Claim claim = decode.rivals().claim();
        int count = claim.requests();
        for (int i = 1; i <= count; i++) {
            hold(new Stream(
                    2.0 * i / (count + 1) * claim.streamSeconds() / count,
                    unshared * claim.pages() * decode.capacity().pageTokens() / count));
        }
    }

    private void holdRunning(Ledger ledger, WorkerLink decode, long nowNanos) {
        Set<Attempt> running = ledger.on(decode);
        double secondsPerToken = ledger.secondsPerToken(decode);
        Map<WorkerLink, Double> pending = new HashMap<>();
        for (Attempt attempt : running) {
            double firstTokenAt = attempt.pendingTokens() == 0
                    ? 0
                    : pending.computeIfAbsent(
                            attempt.placement.promptWorker(), worker -> ledger.pendingSeconds(worker, nowNanos));
            hold(attempt.request, firstTokenAt, secondsPerToken);
        }
    }

    /** How long a request that came after all those booked would wait for prefill. */
    double backlog() {
        return Math.max(clock, firstFree(lanes)) + rivalsQueued.seconds();
    }

    /** For how long those booked so far take up whichever is scarcest: prefill, decode's streams, or its pages. */
    double bookedSeconds() {
        return Math.max(bookedPrefill, Math.max(bookedStreams / streamCapacity, bookedTokens / tokenCapacity));
    }

    /** What those booked so far mostly wait for. */
    Diagnosis bottleneck() {
        return roomSeconds > clock / 2 ? Diagnosis.DECODE_KV_EXHAUSTED : Diagnosis.PREFILL_BACKLOG;
    }

    /** Puts a request after those booked so far. */
    Estimate book(Request request) {
        WorkerLink decode = request.prospects.bestDecode().orElse(decoders.getFirst());
        boolean local = request.localOnly || Ledger.isShort(request, decode);
        List<Lane> choice = local && !localLanes.isEmpty() ? localLanes : lanes;
        clock = Math.max(clock, firstFree(choice));
        double prefillFree = clock;
        awaitRoom(footprint(request));
        roomSeconds += clock - prefillFree;
        Lane lane = soonest(choice, request);
        Reuse reuse = request.reuseAt(lane.worker);
        double start = Math.max(clock, lane.freeAt);
        double computing = request.computeSeconds(lane.worker, reuse);
        double own = reuse.loadSeconds() + computing;
        lane.freeAt = start + computing;

        double count = decoders.size();
        Stream stream = hold(
                request,
                start + own,
                decode.cost()
                        .decodeSeconds(
                                1 + streams.size() / count, request.knownTokens() + tokensHeld / unshared / count));
        double clusterSeconds = computing / choice.size();
        double tenantBacklog = tenantBacklogs.merge(request.tenant(), clusterSeconds, Double::sum) - clusterSeconds;
        bookedPrefill += clusterSeconds;
        bookedStreams += stream.endsAt() - start;
        bookedTokens += (stream.endsAt() - start) * stream.tokens();
        booked++;
        double rivals = booked > ages.length ? 0 : rivalsQueued.secondsOlderThan(ages[booked - 1]);
        return new Estimate(start + rivals, own, tenantBacklog + rivals, clusterSeconds);
    }

    private static double firstFree(List<Lane> choice) {
        return choice.stream().mapToDouble(lane -> lane.freeAt).min().orElseThrow();
    }

    /** As the placer would choose. */
    private Lane soonest(List<Lane> choice, Request request) {
        Lane best = choice.getFirst();
        double bestAt = Double.POSITIVE_INFINITY;
        for (Lane lane : choice) {
            double firstTokenAt = Math.max(clock, lane.freeAt) + request.prefillSeconds(lane.worker);
            if (firstTokenAt < bestAt) {
                best = lane;
                bestAt = firstTokenAt;
            }
        }
        return best;
    }

    private void awaitRoom(double tokens) {
        while (!streams.isEmpty()
                && (streams.element().endsAt() <= clock
                        || streams.size() >= streamCapacity
                        || tokensHeld + tokens > tokenCapacity)) {
            Stream ended = streams.remove();
            clock = Math.max(clock, ended.endsAt());
            tokensHeld -= ended.tokens();
        }
    }

    private Stream hold(Request request, double firstTokenAt, double secondsPerToken) {
        var stream = new Stream(firstTokenAt + outputs.remaining(request) * secondsPerToken, footprint(request));
        hold(stream);
        return stream;
    }

    private void hold(Stream stream) {
        streams.add(stream);
        tokensHeld += stream.tokens();
    }

    /** Pool tokens, averaged over the rest of its output. */
    private double footprint(Request request) {
        return unshared * request.knownTokens()
                + outputs.remaining(request) / 2
                + decoders.getFirst().capacity().pageTokens();
    }
}
