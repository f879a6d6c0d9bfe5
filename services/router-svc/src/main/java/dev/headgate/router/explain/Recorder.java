package dev.headgate.router.explain;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.explain.recording.Flight;
import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Sampler;
import dev.headgate.router.explain.recording.StateFolder;
import dev.headgate.router.explain.recording.Vitals;
import dev.headgate.router.explain.report.ClusterReport;
import dev.headgate.router.explain.report.Explanation;
import dev.headgate.router.explain.report.RequestReport;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.generation.RequestProgress;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Policy;
import java.time.Duration;
import java.time.InstantSource;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** The flight recorder: a sample of the cluster for each second, and the latest requests. Any thread may use it. */
public final class Recorder {
    private static final Logger LOG = Logger.getLogger(Recorder.class);

    public static final Duration DEPTH = Duration.ofHours(2);

    /** Of requests that went well and of those that did not, so that a flood of either leaves the other. */
    public static final int FLIGHTS_PER_REEL = 40_000;

    /** Enough to see whether present trouble began with an earlier fault. */
    private static final Duration PRESENT = Duration.ofMinutes(3);

    private final Policy.Mode admission;
    private final Loop loop;
    private final InstantSource clock;
    private final Sampler sampler;
    private final Reel<Sample> samples;
    private final Reel<Flight> smooth;
    private final Reel<Flight> troubled;
    private volatile Diagnosis announced = Diagnosis.HEALTHY;

    /** @param state where it finds what it recorded before, and keeps what it records */
    public Recorder(Pools pools, Vitals vitals, Loop loop, InstantSource clock, @Nullable StateFolder state) {
        this.admission = pools.policy().mode();
        this.clock = clock;
        this.sampler = new Sampler(pools, vitals, loop, clock.millis());
        this.loop = loop;
        this.samples = new Reel<>("samples", Sample.class, Math.toIntExact(DEPTH.dividedBy(Sampler.INTERVAL)), state);
        samples.newestFirst().findFirst().ifPresent(sampler::follow);
        this.smooth = new Reel<>("smooth-requests", Flight.class, FLIGHTS_PER_REEL, state);
        this.troubled = new Reel<>("troubled-requests", Flight.class, FLIGHTS_PER_REEL, state);
    }

    /** Call on the dispatcher's loop. */
    public void start() {
        loop.schedule(Sampler.INTERVAL, () -> {
            start();
            announce(closeSample());
        });
    }

    /** Also for a router that stops, whose last second would otherwise be lost. */
    public synchronized Sample closeSample() {
        Sample sample = sampler.take(clock.millis(), true);
        samples.add(sample);
        return sample;
    }

    public synchronized void record(Outcome outcome) {
        Flight flight = sampler.add(outcome, clock.millis());
        (flight.cause().isOrdinary() ? smooth : troubled).add(flight);
    }

    /** Oldest first, and last the second that is not yet over. */
    public synchronized List<Sample> samples(Duration span) {
        long now = clock.millis();
        List<Sample> found = new ArrayList<>(List.of(sampler.take(now, false)));
        samples.newestFirst()
                .takeWhile(sample -> now - sample.atMillis() < span.toMillis())
                .forEach(found::add);
        return found.reversed();
    }

    /** Newest first. */
    public synchronized List<Flight> latestFlights(int count) {
        return Stream.concat(
                        smooth.newestFirst().limit(count),
                        troubled.newestFirst().limit(count))
                .sorted(Comparator.comparingDouble(flight -> -(flight.arrivedMillis() + 1000 * flight.seconds())))
                .limit(count)
                .toList();
    }

    public Explanation explain(Duration span) {
        return new ClusterReport(samples(span), admission).explain();
    }

    /** The trouble that went on at the last sample, if any did. */
    public Diagnosis present() {
        return announced;
    }

    /** Ended requests that have not been forgotten. It finds at most two, which is enough to tell that a prefix is ambiguous. */
    public List<Flight> find(String idPrefix) {
        return flights()
                .filter(flight -> flight.id().startsWith(idPrefix))
                .limit(2)
                .toList();
    }

    /** Empty if it has not ended, or has been forgotten. */
    public Optional<Explanation> explain(String requestId) {
        return flights()
                .filter(flight -> flight.id().equals(requestId))
                .findAny()
                .map(this::explain);
    }

    public Explanation explain(Flight flight) {
        long to = flight.arrivedMillis() + (long) (1000 * flight.seconds()) + RequestReport.AFTER.toMillis();
        List<Sample> around =
                samples(Duration.ofMillis(clock.millis() - flight.arrivedMillis())
                                .plus(RequestReport.BEFORE))
                        .stream()
                        .filter(sample -> sample.atMillis() <= to)
                        .toList();
        return new RequestReport(flight, around, admission).explain();
    }

    /** As {@link #explain(Flight)} would name it, if these samples reach back far enough. */
    public Diagnosis causeOf(Flight flight, List<Sample> recent) {
        return new RequestReport(flight, recent, admission).cause();
    }

    /** What would be recorded of a request that is under way. */
    public synchronized Flight preview(RequestProgress request) {
        return sampler.preview(request, clock.millis());
    }

    /** A copy, to be searched outside the lock, for which the dispatcher would be waiting. */
    private synchronized Stream<Flight> flights() {
        List<Flight> flights = new ArrayList<>(troubled.records);
        flights.addAll(smooth.records);
        return flights.stream();
    }

    /** The log says when trouble begins and ends, so that it too names the cause. */
    private void announce(Sample last) {
        if (announced == Diagnosis.HEALTHY && ClusterReport.isCalm(last)) {
            return;
        }
        List<Sample> recent = samples(PRESENT);
        // The second that has only just begun would hide a stall.
        Explanation now = new ClusterReport(recent.subList(0, Math.max(1, recent.size() - 1)), admission).explain();
        Diagnosis present = now.ongoing() ? now.cause() : Diagnosis.HEALTHY;
        if (present != announced) {
            String recovery = announced == Diagnosis.STARTING ? "Started." : "Recovered from " + announced.code() + ".";
            LOG.infof("diagnosis %s: %s", present.code(), now.ongoing() ? now.summary() : recovery);
            announced = present;
        }
    }

    private static final class Reel<T> {
        final Deque<T> records = new ArrayDeque<>();
        private final int length;
        private final Consumer<T> store;

        Reel(String name, Class<T> type, int length, @Nullable StateFolder state) {
            this.length = length;
            this.store = state == null ? _ -> {} : state.reel(name, type, length, this::keep);
        }

        void add(T record) {
            keep(record);
            store.accept(record);
        }

        Stream<T> newestFirst() {
            return records.reversed().stream();
        }

        private void keep(T record) {
            if (records.size() == length) {
                records.removeFirst();
            }
            records.addLast(record);
        }
    }
}
