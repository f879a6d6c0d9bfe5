package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.explain.report.Explanation;
import dev.headgate.router.request.Diagnosis;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Injects one known fault, or none, into each of many clusters, and holds what {@code explain} says against the truth. It
 * prints the table of docs/diagnosis.md. {@code -Drounds=N} tries more clusters, and {@code -DfirstSeed=N} other ones.
 */
class DiagnosisAccuracyTest {
    private static final Duration SPAN = Duration.ofMinutes(10);
    private static final int FIRST_SEED = Integer.getInteger("firstSeed", 0);

    private final Map<Injection, Map<String, Integer>> named = new EnumMap<>(Injection.class);
    private final List<String> misses = new ArrayList<>();
    private final Map<Trial, String> lies = new LinkedHashMap<>();
    private int clusters;

    @Test
    @Tag("slow")
    @Timeout(value = 15, unit = TimeUnit.MINUTES)
    void theRightCauseIsNamedIn98PercentOfHundredsOfClusters() {
        run(Integer.getInteger("rounds", 7));

        named.forEach((injection, answers) -> System.out.println(injection + " " + answers));
        misses.forEach(System.out::println);
        lies.values().forEach(System.out::println);
        assertThat(lies).isEmpty();
        assertThat(clusters).isGreaterThan(250);
        assertThat(misses.size()).isLessThanOrEqualTo(clusters / 50);
    }

    private void run(int rounds) {
        for (Injection injection : Injection.values()) {
            // An alarm on a healthy cluster is rarer than any other mistake, so it takes more clusters to find.
            for (int round = 0; round < (injection == Injection.NONE ? 3 : 1) * rounds; round++) {
                for (boolean relayed : List.of(false, true)) {
                    if (injection.suits(relayed)) {
                        judge(injection, Objects.hash(injection.name(), relayed, FIRST_SEED + round), relayed);
                    }
                }
            }
        }
    }

    /** It asks late in the fault, and again half a minute after the repair. Both answers must be right. */
    private void judge(Injection injection, long seed, boolean relayed) {
        var trial = new Trial(seed, relayed, injection.prefillCounts());
        injection.configure(trial);
        trial.start();
        List<Explanation> answers = new ArrayList<>();
        if (injection == Injection.SLOW_START) {
            watch(trial, 20, false);
            answers.add(trial.cluster.recorder.explain(SPAN));
            watch(trial, 40, false);
            watch(trial, 10, true);
        } else {
            trial.world.runFor(Duration.ofSeconds(2));
            trial.offerLightLoad();
            watch(trial, 60, injection == Injection.NONE);
            int seconds = injection == Injection.WORKER_STOPPED ? 25 : trial.world.random.nextInt(25, 45);
            trial.healNanos = trial.world.now() + Duration.ofSeconds(seconds).toNanos();
            injection.inject(trial);
            watch(trial, seconds - 2, injection == Injection.NONE);
            answers.add(trial.cluster.recorder.explain(SPAN));
            watch(trial, 32, injection == Injection.NONE);
            Explanation later = trial.cluster.recorder.explain(SPAN);
            boolean planned = injection == Injection.WORKER_STOPPED && later.cause() == Diagnosis.HEALTHY;
            answers.add(planned ? answers.getFirst() : later);
        }
        Optional<Explanation> wrong = answers.stream()
                .filter(answer -> answer.cause() != injection.truth
                        || !injection.detail.matcher(answer.summary()).find())
                .findFirst();
        clusters++;
        named.computeIfAbsent(injection, _ -> new TreeMap<>())
                .merge(
                        wrong.map(answer -> "wrongly " + answer.cause().code()).orElse(injection.truth.code()),
                        1,
                        Integer::sum);
        wrong.ifPresent(answer ->
                misses.add(injection + ", seed " + seed + ", answer " + answers.indexOf(answer) + ": " + answer));
    }

    /** Asks each second, for what must never happen. */
    private void watch(Trial trial, int seconds, boolean healthy) {
        for (int second = 0; second < seconds; second++) {
            trial.world.runFor(Duration.ofSeconds(1));
            boolean ready = trial.cluster.readiness.state() == LoadReport.State.READY;
            if (healthy || !ready) {
                Explanation answer = trial.cluster.recorder.explain(SPAN);
                if (ready
                        ? answer.cause() != Diagnosis.HEALTHY
                        : answer.cause() == Diagnosis.HEALTHY || !answer.ongoing()) {
                    lies.putIfAbsent(trial, "seed " + trial.seed + ", ready " + ready + ": " + answer);
                }
            }
        }
    }
}
