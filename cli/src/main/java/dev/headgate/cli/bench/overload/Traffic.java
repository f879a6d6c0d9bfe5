package dev.headgate.cli.bench.overload;

import dev.headgate.cli.bench.BenchException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;

/**
 * Draws who arrives when. A run has a fixed number of clients, whose sizes cover the range evenly, so that it offers
 * the load that it names and a few seeds are enough.
 *
 * @param duration of a sustained load
 * @param secondKeyLoad the multiple of capacity that a second key offers beside a sustained load; 0 for none
 */
record Traffic(double timeScale, Duration patience, Duration duration, double abortShare, double secondKeyLoad) {
    static final int INCIDENT_PROMPTS = 20;
    static final double INCIDENT_PATIENCE_SECONDS = 60;
    static final int MAX_CLIENTS = 20_000;

    private static final double INCIDENT_SHORTEST_SECONDS = 2.4;
    private static final double INCIDENT_LONGEST_SECONDS = 9.1;

    double shortestSeconds() {
        return INCIDENT_SHORTEST_SECONDS * timeScale;
    }

    double longestSeconds() {
        return INCIDENT_LONGEST_SECONDS * timeScale;
    }

    /** In order of arrival. */
    List<Arrival> draw(Load load, long seed) {
        RandomGenerator random = new SplittableRandom(31 * seed + load.name().hashCode());
        List<Arrival> arrivals = new ArrayList<>();
        switch (load) {
            case Load.Incident _ -> arrivals.addAll(clients(ClientGroup.MAIN, INCIDENT_PROMPTS, Duration.ZERO, random));
            case Load.Sustained(double multiple) -> {
                if (count(multiple) + count(secondKeyLoad) > MAX_CLIENTS) {
                    throw new BenchException("a run at " + load.name() + " would have more than " + MAX_CLIENTS
                            + " clients; lower --load or --duration, or raise --time-scale");
                }
                arrivals.addAll(clients(ClientGroup.MAIN, (int) count(multiple), duration, random));
                arrivals.addAll(clients(ClientGroup.SECOND_KEY, (int) count(secondKeyLoad), duration, random));
            }
        }
        arrivals.sort(Comparator.comparing(Arrival::at));
        return arrivals;
    }

    /** An uncounted warm-up of the code for refusals and aborts: two incidents at once, whose clients soon leave. */
    List<Arrival> rehearsal() {
        Optional<Duration> soon = Optional.of(Seconds.toDuration(longestSeconds()));
        return clients(ClientGroup.MAIN, 2 * INCIDENT_PROMPTS, Duration.ZERO, new SplittableRandom(0)).stream()
                .map(client -> new Arrival(ClientGroup.ABORTING, Duration.ZERO, client.prefillSeconds(), soon))
                .toList();
    }

    private double count(double multiple) {
        double meanSeconds = (shortestSeconds() + longestSeconds()) / 2;
        return multiple == 0 ? 0 : Math.max(1, Math.rint(multiple * Seconds.of(duration) / meanSeconds));
    }

    /** Independent uniform times are a Poisson process, given its count. */
    private List<Arrival> clients(ClientGroup group, int count, Duration window, RandomGenerator random) {
        List<Double> sizes = new ArrayList<>();
        for (int slice = 0; slice < count; slice++) {
            double place = (slice + random.nextDouble()) / count;
            sizes.add(shortestSeconds() + place * (longestSeconds() - shortestSeconds()));
        }
        Collections.shuffle(sizes, random);
        long aborting = group == ClientGroup.MAIN ? Math.round(abortShare * count) : 0;
        List<Arrival> clients = new ArrayList<>();
        for (double size : sizes) {
            Duration at = within(window, random);
            clients.add(
                    clients.size() < aborting
                            ? new Arrival(ClientGroup.ABORTING, at, size, Optional.of(within(patience, random)))
                            : new Arrival(group, at, size, Optional.empty()));
        }
        Collections.shuffle(clients, random);
        return clients;
    }

    private static Duration within(Duration limit, RandomGenerator random) {
        return Seconds.toDuration(random.nextDouble() * Seconds.of(limit));
    }
}
