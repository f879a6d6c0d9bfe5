package dev.headgate.router.explain.report;

import static dev.headgate.router.explain.report.Words.count;
import static dev.headgate.router.explain.report.Words.seconds;
import static dev.headgate.router.explain.report.Words.time;

import dev.headgate.protocol.message.Startup;
import dev.headgate.router.explain.recording.Absence;
import dev.headgate.router.explain.recording.Blame;
import dev.headgate.router.explain.recording.Condition;
import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.RequestTrace;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** The causes that take capacity away. Each method notes its facts, and returns the summary. */
record OutageFindings(Scene scene, Account account) {
    /** @param first as it was when it began, and {@code latest} when it was last seen */
    private record Outage(long fromMillis, Absence first, Absence latest, boolean lasts) {}

    String restart() {
        long died = scene.last().condition().diedAtMillis();
        account.note("Its last record was at " + time(died) + ", with no shutdown, and its next "
                        + seconds((scene.last().atMillis() - died) / 1e3)
                        + " later. Requests under way were cut off, and are not recorded.")
                .so(
                        "Read the end of the router's earlier log, and look in the kernel's for an out-of-memory kill or a reboot.");
        return "The router ended without being told to stop, and was started again.";
    }

    String stall() {
        Sample after = scene.peak(sample -> sample.condition().stalledSeconds());
        double stalled = after.condition().stalledSeconds();
        if (stalled > 0) {
            account.note("The router did nothing for about " + seconds(stalled) + ", until " + time(after.atMillis())
                            + ".")
                    .so(
                            "Find what held the router's own process: a host that was paused or swapping, a limit on its CPU, or a heap that is nearly full.");
        }
        return "The router stalled for about " + seconds(stalled) + ".";
    }

    String workersDown() {
        List<Outage> outages = outages();
        if (scene.ongoing() && scene.last().condition().standstill() != null) {
            scene.noteDrained(scene.last(), account);
        }
        outages.stream().limit(Scene.MOST_NAMED).forEach(this::noteDown);
        if (outages.isEmpty()) {
            return "Requests failed because no worker was in service for them.";
        }
        List<Outage> lasting = outages.stream().filter(Outage::lasts).toList();
        List<Outage> named = lasting.isEmpty() ? outages : lasting;
        Outage one = named.getFirst();
        String what = switch (one.latest().kind()) {
            case STUCK -> one.lasts() ? " is stuck." : " was stuck.";
            case REJECTED -> " was rejected by the router.";
            case NEVER_ANSWERED -> " did not answer.";
            case STAYS_AWAY -> " was shut down, and stayed away.";
            default -> " went down.";
        };
        return (named.size() == 1
                        ? "The " + one.latest().worker() + what
                        : workers(named.size()) + " " + (one.lasts() ? "are" : "were") + " out of service.")
                + consequence();
    }

    private void noteDown(Outage outage) {
        Absence absence = outage.latest();
        boolean gone = outage.lasts() && absence.startup() == null;
        String since =
                "The " + absence.worker() + (absence.kind() == Absence.Kind.STUCK ? " was stuck at " : " was down at ")
                        + time(outage.fromMillis());
        Account.Fact fact = account.note(since
                + (absence.reason().isEmpty() ? "." : ": " + absence.reason() + ".")
                + (outage.lasts() && !gone ? " It " + progress(absence) + "." : ""));
        switch (absence.kind()) {
            case STUCK ->
                fact.so("Read the log of the stuck worker, and check its device and whether its host is swapping.")
                        .soIf(gone, "Restart it, since it will not serve as it is.");
            case REJECTED -> fact.so("Start the rejected worker with the role, model and release that the router has.");
            case NEVER_ANSWERED ->
                fact.so("Check that the worker runs, and that the router can reach it at that address.");
            case STAYS_AWAY -> fact.soIf(gone, "Start the worker again, or remove it with DELETE /workers.");
            default ->
                fact.so(
                                "Read the worker's log. If that ends without a word, look for an out-of-memory kill in the kernel's; if the worker still runs, check the network to it.")
                        .soIf(gone, "Restart it, or remove it with DELETE /workers if it is gone for good.");
        }
        noteSpares(outage.first());
    }

    private void noteSpares(Absence absence) {
        if (absence.spares() > 0) {
            account.note(
                    count(absence.spares(), "other " + absence.role()) + " stayed in service, to take its requests.");
        } else if (absence.others() == 0 && !absence.role().isEmpty()) {
            account.note("It was the only " + absence.role() + " of its model.")
                    .so("Run a second " + absence.role() + ", so that requests can move to it.");
        }
    }

    String shutdown() {
        if (scene.samples().stream().anyMatch(sample -> sample.condition().draining())) {
            account.note(
                            "The router was told to stop. From then on it refuses new requests, and gives the others --shutdown-grace to finish.")
                    .soIf(
                            scene.ongoing(),
                            "Send new requests to another router, or wait for this one to be started again.");
            return "The router " + tense() + " shutting down.";
        }
        List<Outage> leaving = outages();
        leaving.stream().limit(Scene.MOST_NAMED).forEach(outage -> {
            account.note(
                    "The " + outage.first().worker() + " began to shut down at " + time(outage.fromMillis()) + ".");
            noteSpares(outage.first());
        });
        if (leaving.isEmpty()) {
            account.note("A worker was removed or stopped while it had requests.")
                    .so("Drain a worker, and wait until it is idle, before you remove or stop it.");
            return "Requests were cut off when their worker was taken out of service.";
        }
        return (leaving.size() == 1
                        ? "The " + leaving.getFirst().first().worker() + " " + tense()
                        : workers(leaving.size()) + " " + (scene.ongoing() ? "are" : "were"))
                + " shutting down." + consequence();
    }

    String start() {
        if (!scene.ongoing()) {
            account.note("The workers were not ready before "
                            + time(scene.last().atMillis()) + ".")
                    .so("Send requests only once /health answers 200.");
            return "Requests came while the server was starting.";
        }
        List<Absence> starting =
                scene.last().condition().absentFor(Diagnosis.STARTING).toList();
        starting.forEach(absence -> account.note("The " + absence.worker() + " " + progress(absence) + "."));
        account.note(
                        starting.isEmpty()
                                ? "The router is reading its model's files, or looking for its workers."
                                : "Nothing has failed, but not every worker is ready.")
                .so("Wait. It serves as soon as that is done.");
        return starting.isEmpty()
                ? "The router is starting."
                : "The server is starting, and waits for " + workers(starting.size()) + ".";
    }

    String noWorker() {
        List<Outage> drained = outages();
        drained.stream()
                .limit(Scene.MOST_NAMED)
                .forEach(outage -> account.note("The " + outage.first().worker() + " was drained.")
                        .soIf(scene.ongoing(), "Put a drained worker back in service with POST /workers."));
        if (drained.stream().allMatch(outage -> outage.first().role().startsWith("prefill"))) {
            account.note("No decode worker or engine " + tense() + " listed.")
                    .soIf(scene.ongoing(), "Add one with POST /workers.");
        }
        return "No worker that generates tokens " + tense() + " in service." + consequence();
    }

    String errors() {
        long errors = scene.sum(sample -> sample.condition().errors().count());
        Optional<String> last = scene.samples().reversed().stream()
                .map(sample -> sample.condition().errors().last())
                .filter(Objects::nonNull)
                .findFirst();
        account.note(last.map(reason -> count(errors, "attempt") + " failed, and no worker went down for it. The last: "
                                + reason + ".")
                        .orElse("A worker could not serve a request, and stayed in service."))
                .so(
                        "Read that worker's log for the error. If it alone fails, drain it; if all do, look at what the requests have in common.");
        outages().stream()
                .limit(Scene.MOST_NAMED)
                .forEach(outage -> account.note(
                        "The circuit breaker of the " + outage.first().worker() + " opened at "
                                + time(outage.fromMillis()) + ", so it got only trial requests."));
        return "Requests failed on a worker that still answers.";
    }

    String transfers() {
        Sample slowest = scene.peak(Sample::longestTransferSeconds);
        String network =
                "Check the network between decode and prefill workers, which must reach each other at the router's addresses for them.";
        String useless = "More workers or more memory will not help: the pages were computed, and did not arrive.";
        double late = Math.max(
                slowest.longestTransferSeconds(),
                scene.example()
                        .map(Tally.Example::step)
                        .filter(step -> step.fault() == null)
                        .map(RequestTrace.Step::seconds)
                        .orElse(0.0));
        if (late >= Blame.SLOW_SECONDS) {
            account.note("A request waited " + seconds(late) + " for pages that prefill had finished.")
                    .so(network)
                    .rulesOutIf(true, useless);
        }
        scene.samples().reversed().stream()
                .filter(sample -> sample.handOverFailure() != null)
                .findFirst()
                .ifPresent(last -> {
                    boolean damaged = String.valueOf(last.handOverFailure()).contains("checksum");
                    account.note(count(scene.sum(Sample::handOverFailures), "KV transfer") + " failed. The last, at "
                                    + time(last.atMillis()) + ", on " + last.handOverFailure() + ".")
                            .so(
                                    damaged
                                            ? "Test the memory of both hosts and the link between them, or try another --kv-transport."
                                            : network)
                            .rulesOutIf(true, useless);
                });
        return "KV pages were late or failed on their way from prefill to decode.";
    }

    private static String progress(Absence absence) {
        Startup startup = absence.startup();
        if (startup == null) {
            return "has not answered yet";
        }
        String activity = switch (startup.phase()) {
            case DOWNLOAD -> "downloading its model";
            case LOAD -> "loading its model";
            case WARM_UP -> "warming up";
        };
        return "is " + activity + " (" + startup.percent() + "%)";
    }

    private static String workers(int named) {
        return named < Condition.MOST_ABSENT ? count(named, "worker") : named + " or more workers";
    }

    private String tense() {
        return scene.ongoing() ? "is" : "was";
    }

    private String consequence() {
        Condition now = scene.last().condition();
        if (!scene.ongoing() || now.standstill() != scene.cause()) {
            return "";
        }
        String unserved = now.unserved().isEmpty()
                ? "No request can be served."
                : "Requests for " + String.join(", ", now.unserved()) + " cannot be served.";
        account.note(now.unserved().isEmpty() ? "/health answers 503." : "The other models still have workers.");
        return " " + unserved;
    }

    /** Of the workers that were absent for this cause, in the order in which they went. */
    private List<Outage> outages() {
        Map<String, Outage> outages = new LinkedHashMap<>();
        for (Sample sample : scene.samples()) {
            boolean lasts = scene.ongoing() && sample.atMillis() == scene.last().atMillis();
            sample.condition()
                    .absentFor(scene.cause())
                    .forEach(absence -> outages.merge(
                            absence.worker(),
                            new Outage(sample.atMillis(), absence, absence, lasts),
                            (earlier, _) -> new Outage(earlier.fromMillis(), earlier.first(), absence, lasts)));
        }
        // Those that were seen only just after a stall had merely not been heard.
        Set<String> confirmed = scene.samples().stream()
                .map(Sample::condition)
                .filter(condition -> !condition.afterStall())
                .flatMap(condition -> condition.absentFor(scene.cause()))
                .map(Absence::worker)
                .collect(Collectors.toSet());
        return outages.values().stream()
                .filter(outage ->
                        confirmed.isEmpty() || confirmed.contains(outage.first().worker()))
                .toList();
    }
}
