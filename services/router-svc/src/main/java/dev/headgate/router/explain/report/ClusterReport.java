package dev.headgate.router.explain.report;

import static dev.headgate.router.explain.report.Words.count;
import static dev.headgate.router.explain.report.Words.number;
import static dev.headgate.router.explain.report.Words.seconds;
import static dev.headgate.router.explain.report.Words.span;
import static dev.headgate.router.explain.report.Words.time;
import static java.util.stream.Collectors.joining;

import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Policy;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Explains a span of the cluster's recent past: its present state if it cannot serve, or else the latest trouble.
 *
 * @param samples oldest first; the last is the present
 */
public record ClusterReport(List<Sample> samples, Policy.Mode admission) {
    private static final int MOST_EPISODES = 50;

    /** A longer gap between two samples means that the router was not at work. */
    private static final long GAP_MILLIS = 3_000;

    /** Whether a sample has no sign of any trouble. */
    public static boolean isCalm(Sample sample) {
        return Stream.of(Diagnosis.values()).noneMatch(cause -> Signs.show(sample, cause));
    }

    public Explanation explain() {
        List<Episode> episodes = Episodes.in(samples);
        Sample present = samples.getLast();
        long now = present.atMillis();
        Episode foremost = Episodes.foremost(episodes, present).orElse(null);
        if (foremost == null) {
            return healthy();
        }
        List<Episode> symptoms = episodes.stream()
                .filter(episode -> episode.symptomOf() != null && episode.root().isSameAs(foremost))
                .toList();
        boolean lasts = foremost.ongoing(now);
        boolean ongoing = lasts || symptoms.stream().anyMatch(symptom -> symptom.ongoing(now));
        Scene scene = sceneOf(foremost, lasts);
        var account = new Account();
        if (foremost.cause().compareTo(Diagnosis.ROUTER_STALLED) > 0) {
            boolean cutOff = foremost.fromMillis() == samples.getFirst().atMillis();
            account.note(
                    lasts
                            ? "It began at " + time(foremost.fromMillis()) + (cutOff ? " or earlier" : "")
                                    + ", and goes on."
                            : "It was seen " + span(foremost.fromMillis(), foremost.toMillis()) + ".");
        }
        String summary = scene.describe(account);
        harm(foremost.cause(), scene.harm()).ifPresent(account::note);
        endings(scene.ended()).ifPresent(account::note);
        symptoms.forEach(symptom -> noteSymptom(symptom, now, account));
        episodes.reversed().stream()
                .filter(episode -> episode.symptomOf() == null && !episode.isSameAs(foremost) && !isQuietStart(episode))
                .limit(Scene.MOST_NAMED)
                .forEach(other -> account.note("Also in this span: " + brief(other) + ". "
                        + sceneOf(other, other.ongoing(now)).describe(new Account())));
        gap().ifPresent(account::note);
        String model = foremost.cause().queues() && scene.queue().severity() > 0
                ? scene.queue().model()
                : null;
        return new Explanation(
                foremost.cause(),
                ongoing,
                lasts ? Headlines.present(foremost.cause(), present.condition()) : ongoing ? "Recovering" : "Recovered",
                summary
                        + (model == null ? "" : " The model was " + model + ".")
                        + (lasts
                                ? ""
                                : " It ended at " + time(foremost.toMillis()) + ", "
                                        + seconds((now - foremost.toMillis()) / 1e3) + " ago."),
                account.evidence(),
                account.advice(),
                episodes.stream()
                        .filter(episode -> episode.isSameAs(foremost) || !isQuietStart(episode))
                        .skip(Math.max(0, episodes.size() - MOST_EPISODES))
                        .map(episode -> new Explanation.Trouble(
                                episode.cause(),
                                Instant.ofEpochMilli(episode.fromMillis()).toString(),
                                Instant.ofEpochMilli(episode.toMillis()).toString(),
                                episode.ongoing(now),
                                episode.symptomOf() == null
                                        ? null
                                        : episode.root().cause()))
                        .toList(),
                List.of(),
                model);
    }

    private Scene sceneOf(Episode episode, boolean ongoing) {
        return new Scene(
                episode.cause(), ongoing, episode.samples(), Tally.of(episode.samples()), Tally.of(samples), admission);
    }

    private static boolean isQuietStart(Episode episode) {
        return episode.cause() == Diagnosis.STARTING && episode.harm().total() == 0;
    }

    private static void noteSymptom(Episode symptom, long nowMillis, Account account) {
        if (symptom.cause() == Diagnosis.WORKER_DOWN) {
            account.note("Workers seemed to be down " + span(symptom.fromMillis(), symptom.toMillis())
                            + ", since they and the router had not heard each other.")
                    .rulesOutIf(!symptom.ongoing(nowMillis), "The workers need nothing done to them.");
        } else {
            account.note("It led to " + brief(symptom) + ".");
        }
    }

    private Explanation healthy() {
        Tally ended = Tally.of(samples);
        var whole = new Scene(Diagnosis.HEALTHY, false, samples, ended, ended, admission);
        Tally.Harm harm = ended.allHarm();
        long from = samples.getFirst().atMillis();
        var account = new Account();
        account.note("Since " + time(from) + ": " + count(ended.served(), "request") + " served, "
                + number(harm.refused()) + " refused, " + number(harm.failed()) + " failed, and "
                + count(harm.abandoned(), "client") + " left.");
        account.note(whole.waits() + " " + whole.deadlines());
        if (!whole.last().backlog().relayed()) {
            account.note(whole.poolUse());
        }
        gap().ifPresent(account::note);
        String summary = "No trouble in the last " + seconds((whole.last().atMillis() - from) / 1e3) + ".";
        return new Explanation(
                Diagnosis.HEALTHY,
                false,
                "Healthy",
                summary,
                account.evidence(),
                List.of(),
                List.of(),
                List.of(),
                null);
    }

    private static Optional<String> endings(Tally ended) {
        return Optional.of(new TreeMap<>(ended.endings()))
                .filter(endings -> !endings.isEmpty())
                .map(endings -> endings.entrySet().stream()
                        .map(ending -> number(ending.getValue()) + " " + ending.getKey())
                        .collect(joining(", ", "In that time the log has these endings: ", ".")));
    }

    private static Optional<String> harm(Diagnosis cause, Tally.Harm harm) {
        List<String> parts = new ArrayList<>();
        if (harm.refused() > 0) {
            parts.add(count(harm.refused(), "request") + " got a 429");
        }
        if (harm.failed() > 0) {
            parts.add(count(harm.failed(), "request") + " failed");
        }
        if (harm.abandoned() > 0) {
            parts.add(count(harm.abandoned(), "client") + " hung up, " + number(harm.abandonedEarly())
                    + " of them before a first token");
        }
        String note = harm.abandoned() > 0 && cause != Diagnosis.CLIENT_TIMEOUTS
                ? " The hang-ups are a symptom: those clients were kept waiting."
                : "";
        return parts.isEmpty() ? Optional.empty() : Optional.of(String.join(", and ", parts) + "." + note);
    }

    private static String brief(Episode episode) {
        int harmed = episode.harm().total();
        return episode.cause().code() + " " + span(episode.fromMillis(), episode.toMillis())
                + (harmed == 0 ? "" : ", with " + count(harmed, "request") + " not served");
    }

    /** One that no episode tells of lies between two runs of the router. */
    private Optional<String> gap() {
        return IntStream.iterate(samples.size() - 1, i -> i > 0, i -> i - 1)
                .filter(i -> samples.get(i).atMillis() - samples.get(i - 1).atMillis() > GAP_MILLIS
                        && !Signs.prove(samples.get(i), Diagnosis.ROUTER_STALLED)
                        && !Signs.prove(samples.get(i), Diagnosis.ROUTER_RESTARTED))
                .mapToObj(i -> "The router recorded nothing from "
                        + time(samples.get(i - 1).atMillis()) + " to "
                        + time(samples.get(i).atMillis()) + ", as when it is not running.")
                .findFirst();
    }
}
