package dev.headgate.router.explain;

import static dev.headgate.router.explain.Words.count;
import static dev.headgate.router.explain.Words.fullness;
import static dev.headgate.router.explain.Words.number;
import static dev.headgate.router.explain.Words.percent;
import static dev.headgate.router.explain.Words.seconds;
import static dev.headgate.router.explain.Words.span;
import static dev.headgate.router.explain.Words.time;
import static java.util.stream.Collectors.joining;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Policy;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Explains a span of the cluster's recent past: the latest trouble in it, whether or not that is over. */
record ClusterReport(List<Sample> samples, Policy.Mode admission) {
    private static final int MOST_EPISODES = 50;
    private static final int MOST_NAMED = 5;

    /** A longer gap between two samples means that the router was not at work. */
    private static final long GAP_MILLIS = 3_000;

    Explanation explain() {
        List<Episode> episodes = Episodes.in(samples);
        long now = samples.getLast().atMillis();
        Episode foremost = Episodes.foremost(episodes, now).orElse(null);
        if (foremost == null) {
            return healthy();
        }
        List<Episode> symptoms = episodes.stream()
                .filter(episode -> episode.symptomOf() != null && sameStretch(episode.root(), foremost))
                .toList();
        boolean ongoing = foremost.ongoing(now) || symptoms.stream().anyMatch(symptom -> symptom.ongoing(now));

        List<String> evidence = new ArrayList<>(List.of(when(foremost, now)));
        evidence.addAll(signs(foremost));
        harm(foremost.cause(), foremost.harm()).ifPresent(evidence::add);
        endings(foremost).ifPresent(evidence::add);
        symptoms.forEach(symptom -> evidence.add("It led to " + brief(symptom) + "."));
        List<Episode> others = episodes.reversed().stream()
                .filter(episode -> episode.symptomOf() == null && !sameStretch(episode, foremost))
                .limit(MOST_NAMED)
                .toList();
        others.forEach(other -> evidence.add("Also in this span: " + brief(other) + ". " + headline(other)));
        gap().ifPresent(evidence::add);

        return new Explanation(
                foremost.cause(),
                ongoing,
                headline(foremost)
                        + queueOf(foremost)
                                .map(Sample.Backlog::model)
                                .map(model -> " The model was " + model + ".")
                                .orElse("")
                        + (ongoing
                                ? ""
                                : " It ended at " + time(foremost.toMillis()) + ", "
                                        + seconds((now - foremost.toMillis()) / 1e3) + " ago."),
                evidence,
                new Advice(foremost.samples(), Tally.of(samples), admission).against(foremost.cause()),
                episodes.stream()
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
                queueOf(foremost).map(Sample.Backlog::model).orElse(null));
    }

    /** The queue that a trouble was in, if it was one of waiting. */
    private static Optional<Sample.Backlog> queueOf(Episode episode) {
        return Optional.of(episode.peak(sample -> sample.backlog().severity()).backlog())
                .filter(backlog -> Episodes.queueing(episode.cause()) && backlog.severity() > 0);
    }

    private static boolean sameStretch(Episode one, Episode other) {
        return one.cause() == other.cause() && one.fromMillis() == other.fromMillis();
    }

    private Explanation healthy() {
        var whole = new Episode(Diagnosis.HEALTHY, samples, null);
        Tally ended = Tally.of(samples);
        Tally.Harm harm = ended.allHarm();
        List<String> evidence = new ArrayList<>(List.of(
                "Since " + time(whole.fromMillis()) + ": " + count(ended.served(), "request") + " served, "
                        + number(harm.refused()) + " refused, " + number(harm.failed()) + " failed, and "
                        + count(harm.abandoned(), "client") + " left.",
                waits(whole) + " The deadline is " + seconds(samples.getLast().deadlineSeconds()) + "."));
        if (!samples.getLast().backlog().relayed()) {
            evidence.add(poolUse(whole));
        }
        gap().ifPresent(evidence::add);
        return new Explanation(
                Diagnosis.HEALTHY,
                false,
                "No trouble in the last " + seconds((whole.toMillis() - whole.fromMillis()) / 1e3) + ".",
                evidence,
                List.of(),
                List.of(),
                List.of(),
                null);
    }

    private String headline(Episode episode) {
        Sample peak = episode.peak(sample -> sample.backlog().seconds());
        var circumstances = new Advice(episode.samples(), Tally.EMPTY, admission);
        if (Episodes.queueing(episode.cause()) && circumstances.queueTooShort()) {
            return "The queue was at --max-queued-requests, although it held only "
                    + seconds(episode.longestWaitSeconds()) + " of work.";
        }
        return switch (episode.cause()) {
            case PREFILL_BACKLOG ->
                "Prompts came faster than prefill could compute them: the backlog reached "
                        + seconds(Math.max(
                                peak.backlog().seconds(), episode.harm().longestWaitSeconds()))
                        + " of work, against a deadline of " + seconds(peak.deadlineSeconds()) + ".";
            case DECODE_KV_EXHAUSTED ->
                circumstances.relayed()
                        ? "The engines ran as many requests as they can at once, so others waited for a slot."
                        : circumstances.slotsBind()
                                ? "Decode could take no more requests: it was at --max-running-requests."
                                : "Decode ran out of KV pages, so requests waited for others to finish.";
            case TRANSFER_STALLED -> "KV pages were late or failed on their way from prefill to decode.";
            case WORKER_DOWN -> {
                Set<String> workers = outages(episode).keySet();
                yield workers.isEmpty()
                        ? "Requests failed because no worker was in service for them."
                        : (workers.size() == 1 ? "The " + workers.iterator().next() : workers.size() + " workers")
                                + " went down.";
            }
            case TENANT_LIMITED -> "Requests were refused at their tenant's own limit, not for lack of capacity.";
            case CLIENT_TIMEOUTS ->
                circumstances.decodeCrowded()
                        ? "Clients gave up in mid-reply, while up to " + Math.round(episode.most(Sample::decodeStreams))
                                + " streams shared each step of a decode worker."
                        : "Clients allowed less time than their own requests take; no queue kept them waiting.";
            case HEALTHY -> "";
        };
    }

    private static List<String> signs(Episode episode) {
        if (queueOf(episode).filter(Sample.Backlog::relayed).isPresent()) {
            return List.of(
                    backlog(episode),
                    "Up to " + percent(episode.most(Sample::decodeSlotUse)) + " of the engines' slots were taken.");
        }
        return switch (episode.cause()) {
            case PREFILL_BACKLOG -> List.of(backlog(episode), poolUse(episode));
            case DECODE_KV_EXHAUSTED ->
                List.of(
                        poolUse(episode),
                        "Decode ran up to " + percent(episode.most(Sample::decodeSlotUse))
                                + " of --max-running-requests, and made "
                                + count(
                                        episode.samples().stream()
                                                .mapToLong(Sample::preemptions)
                                                .sum(),
                                        "preemption") + ".",
                        waits(episode));
            case TRANSFER_STALLED -> transfers(episode);
            case WORKER_DOWN ->
                outages(episode).entrySet().stream()
                        .limit(MOST_NAMED)
                        .map(outage -> "The " + outage.getKey() + " " + outage.getValue() + ".")
                        .toList();
            case TENANT_LIMITED ->
                Stream.concat(
                                new TreeMap<>(Tally.of(episode.samples()).limits())
                                        .entrySet().stream()
                                                .map(limit -> "Tenant " + limit.getKey() + ": "
                                                        + count(limit.getValue(), "refusal") + "."),
                                Stream.of(calm(episode)))
                        .toList();
            case CLIENT_TIMEOUTS -> List.of(calm(episode));
            case HEALTHY -> List.of();
        };
    }

    private static String backlog(Episode episode) {
        Sample peak = episode.peak(sample -> sample.backlog().seconds());
        return "At " + time(peak.atMillis()) + " the backlog was "
                + seconds(peak.backlog().seconds()) + ": "
                + count(peak.backlog().tokens(), "token") + " in "
                + count(peak.backlog().requests(), "request")
                + ". " + waits(episode);
    }

    private static String calm(Episode episode) {
        return "Meanwhile " + count(Tally.of(episode.samples()).served(), "request") + " got served. " + waits(episode);
    }

    private static String waits(Episode episode) {
        double longest = episode.longestWaitSeconds();
        return longest < 0.1
                ? "No queue formed."
                : "The longest wait, past or predicted, was " + seconds(longest) + ".";
    }

    private static Optional<String> endings(Episode episode) {
        return Optional.of(new TreeMap<>(Tally.of(episode.samples()).endings()))
                .filter(endings -> !endings.isEmpty())
                .map(endings -> endings.entrySet().stream()
                        .map(ending -> number(ending.getValue()) + " " + ending.getKey())
                        .collect(joining(", ", "In that time the log has these endings: ", ".")));
    }

    private static String poolUse(Episode episode) {
        return "Decode's KV pools were " + fullness(episode.most(Sample::decodePoolUse)) + ".";
    }

    private static List<String> transfers(Episode episode) {
        List<String> signs = new ArrayList<>();
        Sample slowest = episode.peak(Sample::longestTransferSeconds);
        if (slowest.longestTransferSeconds() >= Blame.SLOW_SECONDS) {
            signs.add("At " + time(slowest.atMillis()) + " a request had been waiting "
                    + seconds(slowest.longestTransferSeconds()) + " for pages that prefill had finished.");
        }
        episode.samples().reversed().stream()
                .filter(sample -> sample.handOverFailure() != null)
                .findFirst()
                .ifPresent(last -> signs.add(count(
                                episode.samples().stream()
                                        .mapToLong(Sample::handOverFailures)
                                        .sum(),
                                "KV transfer")
                        + " failed. The last, at " + time(last.atMillis()) + ", on " + last.handOverFailure() + "."));
        return signs;
    }

    /** By worker. */
    private static Map<String, String> outages(Episode episode) {
        Map<String, String> outages = new LinkedHashMap<>();
        for (Sample sample : episode.samples()) {
            new TreeMap<>(sample.down())
                    .forEach((worker, reason) ->
                            outages.putIfAbsent(worker, "was down at " + time(sample.atMillis()) + ": " + reason));
        }
        return outages;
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
            parts.add(count(harm.abandoned(), "client") + " hung up, after "
                    + seconds(harm.patienceSeconds() / harm.abandoned()) + " on average, "
                    + number(harm.abandonedEarly()) + " of them before a first token");
        }
        String note = harm.abandoned() > 0 && cause != Diagnosis.CLIENT_TIMEOUTS
                ? " The hang-ups are a symptom: those clients were kept waiting."
                : "";
        return parts.isEmpty() ? Optional.empty() : Optional.of(String.join(", and ", parts) + "." + note);
    }

    private static String when(Episode episode, long nowMillis) {
        return episode.ongoing(nowMillis)
                ? "It began at " + time(episode.fromMillis()) + ", and goes on."
                : "It was seen " + span(episode.fromMillis(), episode.toMillis()) + ".";
    }

    private static String brief(Episode episode) {
        int harmed = episode.harm().total();
        return episode.cause().code() + " " + span(episode.fromMillis(), episode.toMillis())
                + (harmed == 0 ? "" : ", with " + count(harmed, "request") + " not served");
    }

    private Optional<String> gap() {
        return IntStream.iterate(samples.size() - 1, i -> i > 0, i -> i - 1)
                .filter(i -> samples.get(i).atMillis() - samples.get(i - 1).atMillis() > GAP_MILLIS)
                .mapToObj(i -> "The router recorded nothing from "
                        + time(samples.get(i - 1).atMillis()) + " to "
                        + time(samples.get(i).atMillis()) + ": it was stopped or stalled.")
                .findFirst();
    }
}
