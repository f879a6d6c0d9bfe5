package dev.headgate.router.explain;

import dev.headgate.protocol.net.Loop;
import dev.headgate.router.generation.Pools;
import dev.headgate.router.generation.RequestProgress;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Policy;
import dev.headgate.router.workers.WorkerStatus;
import java.time.Duration;
import java.time.InstantSource;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** The flight recorder: a sample of the cluster for each second, and the latest requests. Any thread may use it. */
public final class Recorder {
    private static final Logger LOG = Logger.getLogger(Recorder.class);

    public static final Duration DEPTH = Duration.ofHours(2);

    /** Of requests that went well and of those that did not, so that a flood of either leaves the other. */
    public static final int FLIGHTS_PER_REEL = 40_000;

    private static final Duration INTERVAL = Duration.ofSeconds(1);

    /** Enough to see whether present trouble began with an earlier fault. */
    private static final Duration PRESENT = Duration.ofMinutes(3);

    private static final Duration TRAFFIC = Duration.ofMinutes(10);

    private final Policy.Mode admission;
    private final InstantSource clock;
    private final Sampler sampler;
    private final Reel<Sample> samples;
    private final Reel<Flight> smooth;
    private final Reel<Flight> troubled;
    private volatile Diagnosis announced = Diagnosis.HEALTHY;

    /** @param state where it finds what it recorded before, and keeps what it records */
    public Recorder(
            Pools pools, Supplier<List<WorkerStatus>> workers, InstantSource clock, @Nullable StateFolder state) {
        this.admission = pools.policy().mode();
        this.clock = clock;
        this.sampler = new Sampler(pools, workers);
        this.samples = new Reel<>("samples", Sample.class, Math.toIntExact(DEPTH.dividedBy(INTERVAL)), state);
        this.smooth = new Reel<>("smooth-requests", Flight.class, FLIGHTS_PER_REEL, state);
        this.troubled = new Reel<>("troubled-requests", Flight.class, FLIGHTS_PER_REEL, state);
    }

    /** Call on the dispatcher's loop. */
    public void start(Loop loop) {
        loop.schedule(INTERVAL, () -> {
            start(loop);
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
        Flight flight = Flight.of(outcome, clock.millis());
        sampler.add(Tally.of(flight, outcome.computedTokens()));
        (flight.cause() == Diagnosis.HEALTHY ? smooth : troubled).add(flight);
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

    /** Empty if it has not ended, or has been forgotten. */
    public Optional<Explanation> explain(String requestId) {
        List<Flight> flights;
        // Searched outside the lock, for which the dispatcher would be waiting.
        synchronized (this) {
            flights = new ArrayList<>(troubled.records);
            flights.addAll(smooth.records);
        }
        return flights.stream()
                .filter(flight -> flight.id().equals(requestId))
                .findAny()
                .map(this::explain);
    }

    public Explanation explain(RequestProgress request) {
        return explain(Flight.of(request, clock.millis()));
    }

    private Explanation explain(Flight flight) {
        long from = flight.arrivedMillis();
        long to = from + (long) (1000 * flight.seconds()) + INTERVAL.toMillis();
        List<Sample> before = samples(Duration.ofMillis(clock.millis() - from).plus(TRAFFIC)).stream()
                .filter(sample -> sample.atMillis() <= to)
                .toList();
        List<Sample> during =
                before.stream().filter(sample -> sample.atMillis() >= from).toList();
        return new RequestReport(flight, during, Tally.of(before), admission).explain();
    }

    /** The log says when trouble begins and ends, so that it too names the cause. */
    private void announce(Sample last) {
        if (announced == Diagnosis.HEALTHY && Stream.of(Diagnosis.values()).noneMatch(last::shows)) {
            return;
        }
        Explanation now = explain(PRESENT);
        Diagnosis present = now.ongoing() ? now.cause() : Diagnosis.HEALTHY;
        if (present != announced) {
            LOG.infof(
                    "diagnosis %s: %s",
                    present.code(), now.ongoing() ? now.summary() : "Recovered from " + announced.code() + ".");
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
