package dev.headgate.router.explain.report;

import static dev.headgate.router.explain.report.Words.count;
import static dev.headgate.router.explain.report.Words.number;
import static dev.headgate.router.explain.report.Words.percent;
import static dev.headgate.router.explain.report.Words.seconds;
import static dev.headgate.router.explain.report.Words.time;

import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Setup;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Policy;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The causes that are a limit on capacity. Each method notes its facts, and returns the summary. */
record QueueFindings(Scene scene, Account account) {
    /** Pools below this are not what holds requests back. */
    private static final double ROOMY = 0.7;

    /** Of the prompt tokens. Fewer repeated but uncached ones are not worth more cache. */
    private static final double WORTH_CACHING = 0.1;

    private static final String NOT_PREFILL =
            "More prefill workers will not help: requests were waiting for decode, not for prefill.";

    String intake() {
        long turnedAway = scene.sum(sample -> sample.condition().intake().turnedAway());
        String useless = "More workers will not help: these requests never reached the queue.";
        if (turnedAway > 0) {
            account.note(count(turnedAway, "request") + " got a 503, since the router was at --max-connections.")
                    .so("Raise --max-connections and the limit on open files, or add a router.")
                    .rulesOutIf(true, useless);
        }
        if (turnedAway > scene.harm().total()) {
            return "The router had as many requests under way as --max-connections allows.";
        }
        long held = (long) scene.most(sample -> sample.condition().intake().heldBytes());
        account.note("Request bodies filled the memory that the router has for them"
                        + (held < 1e6
                                ? "."
                                : ": those that were arriving or waiting to be tokenized held "
                                        + number(held / 1_000_000) + " MB."))
                .so(
                        "Find the clients that send large bodies, or send them slowly. Lower --max-body-size, put a proxy that buffers uploads in front, or add a router.")
                .rulesOutIf(true, useless);
        return "Intake is full: the router had no room for more request bodies.";
    }

    String queue() {
        Setup setup = scene.peak(sample -> sample.backlog().severity()).setup();
        Sample peak = scene.peak(sample -> sample.backlog().seconds());
        if (peak.backlog().requests() > 0) {
            account.note("At " + time(peak.atMillis()) + " the backlog was "
                    + seconds(peak.backlog().seconds()) + ": "
                    + count(peak.backlog().tokens(), "token") + " in "
                    + count(peak.backlog().requests(), "request") + ".");
        }
        account.note(scene.waits() + " " + scene.deadlines());
        if (isCappedTooLow()) {
            account.note(count(scene.ended().endedWith(EndReason.Cause.QUEUE_FULL), "request") + " found the queue full"
                            + (setup.maxQueuedRequests() > 0
                                    ? ", at " + count(setup.maxQueuedRequests(), "request") + "."
                                    : "."))
                    .so("Raise --max-queued-requests: the requests that it turned away had time to wait.");
            return "The queue was at --max-queued-requests, although it held only "
                    + seconds(scene.longestWaitSeconds()) + " of work.";
        }
        scene.noteDrained(peak, account);
        peak.condition()
                .absentFor(Diagnosis.WORKER_DOWN)
                .limit(Scene.MOST_NAMED)
                .forEach(absence -> account.note("Meanwhile the " + absence.worker()
                                + " was out of service, which lengthens every queue.")
                        .so("Bring back the workers that are out of service."));
        String summary = scene.cause() == Diagnosis.PREFILL_BACKLOG ? prefill(setup) : decode(setup);
        noteLateRefusals();
        return summary;
    }

    /** Whether it was the cap on queued requests that refused them, with little work in the queue. */
    private boolean isCappedTooLow() {
        return 2 * scene.ended().endedWith(EndReason.Cause.QUEUE_FULL)
                        > scene.ended().allHarm().total()
                && scene.harm().longestWaitSeconds() < scene.deadlineSeconds() / 2;
    }

    private String prefill(Setup setup) {
        String more = ", on cores or GPUs of their own, or send fewer or shorter prompts.";
        if (setup.prefillWorkers() > 0 || setup.decodeWorkers() == 0) {
            account.note("The prompts waited for "
                            + (setup.prefillWorkers() == 0
                                    ? "prefill"
                                    : count(setup.prefillWorkers(), "prefill worker"))
                            + ".")
                    .so("Add prefill workers" + more);
        } else if (scene.queue().relayed()) {
            account.note("The prompts waited for " + count(setup.decodeWorkers(), "engine") + ".")
                    .so("Add engines" + more);
        } else {
            account.note("No prefill worker was in service, so decode computed the prompts too.")
                    .so("Add prefill workers" + more);
        }
        if (!scene.queue().relayed()) {
            noteCache();
            notePools();
        }
        return "Prompts came faster than prefill could compute them: the backlog reached "
                + seconds(scene.most(sample -> sample.backlog().seconds()))
                + " of work and the longest wait (past or predicted) "
                + seconds(scene.longestWaitSeconds()) + ", against "
                + (scene.clientsSetTheDeadline() ? "the client's" : "a") + " deadline of "
                + seconds(scene.deadlineSeconds()) + ".";
    }

    private String decode(Setup setup) {
        Obstacle limit = limit();
        boolean routers = setup.routerSlots() < setup.workerSlots();
        if (scene.queue().relayed() && !routers) {
            account.note("Requests waited for a slot on " + count(setup.decodeWorkers(), "engine")
                            + ", which the router has found to run up to " + setup.workerSlots() + " each.")
                    .so("Add engines, or give them more slots and KV memory. A lower max_tokens frees a slot sooner.");
            return "The engines ran as many requests as they can at once, so others waited for a slot.";
        }
        if (limit == Obstacle.RUNNING_REQUESTS) {
            String where = routers
                    ? "the router"
                    : setup.routerSlots() == setup.workerSlots()
                            ? "the router and the decode workers"
                            : "the decode workers";
            int slots = Math.min(setup.routerSlots(), setup.workerSlots());
            account.note("Requests waited for one of the " + slots + " places on each of "
                            + count(setup.decodeWorkers(), "worker") + ", as set on " + where
                            + ". Each choice of a request takes one.")
                    .so("Raise --max-running-requests on " + where + ", or add "
                            + (scene.queue().relayed() ? "engines." : "decode workers."))
                    .rulesOutIf(!scene.queue().relayed(), NOT_PREFILL);
            if (!scene.queue().relayed()) {
                notePools();
            }
            return "Decode could take no more requests: it was at --max-running-requests, which is " + slots + ".";
        }
        long preemptions = scene.sum(Sample::preemptions);
        Account.Fact pools = account.note(
                        scene.poolUse() + (preemptions > 0 ? " It made " + count(preemptions, "preemption") + "." : ""))
                .rulesOutIf(true, NOT_PREFILL);
        if (limit == null) {
            account.note("Decode ran up to " + percent(scene.most(Sample::decodeSlotUse))
                            + " of --max-running-requests.")
                    .so("Raise whichever of the two limits was near, or add decode workers.");
            return "Decode could take no more requests.";
        }
        if (preemptions == 0 && scene.most(Sample::decodePoolUse) < ROOMY) {
            account.note("The next prompt needed more pages than were left.");
        }
        pools.so(
                "Give decode more KV: raise --max-total-tokens or --mem-fraction-static, use a smaller --kv-cache-dtype, or add decode workers. A lower max_tokens frees pages sooner.");
        return "Decode ran out of KV pages, so requests waited for others to finish.";
    }

    /** The limit of decode's that was met most often. An earlier release did not note it. */
    private @Nullable Obstacle limit() {
        List<@Nullable Obstacle> met = new ArrayList<>();
        scene.example().ifPresent(example -> met.add(example.obstacle()));
        for (Sample sample : scene.samples()) {
            met.add(
                    sample.preemptions() > 0
                            ? Obstacle.KV_PAGES
                            : sample.backlog().obstacle());
        }
        long slots = met.stream()
                .filter(obstacle -> obstacle == Obstacle.RUNNING_REQUESTS)
                .count();
        long pages =
                met.stream().filter(obstacle -> obstacle == Obstacle.KV_PAGES).count();
        return slots + pages == 0 ? null : slots > pages ? Obstacle.RUNNING_REQUESTS : Obstacle.KV_PAGES;
    }

    private void notePools() {
        account.note(scene.poolUse())
                .rulesOutIf(
                        scene.most(Sample::decodePoolUse) < ROOMY,
                        "More memory will not help: decode had KV pages to spare.");
    }

    private void noteCache() {
        Tally traffic = scene.traffic();
        if (traffic.promptTokens() > 0) {
            double repeated = (double) traffic.repeatedTokens() / traffic.promptTokens();
            double cached = (double) traffic.cachedTokens() / traffic.promptTokens();
            boolean worthIt = repeated - cached >= WORTH_CACHING;
            account.note(percent(repeated) + " of the prompt tokens repeated an earlier prompt, and the cache supplied "
                            + percent(cached) + ".")
                    .soIf(
                            worthIt,
                            "Raise --hicache-size, or add --hicache-dir, so that repeated prompts are not computed again.")
                    .rulesOutIf(!worthIt, "More cache will not help: it missed little that it could have supplied.");
        }
    }

    private void noteLateRefusals() {
        if (scene.admission() != Policy.Mode.ENFORCE) {
            account.note("Admission is not enforced.")
                    .so(
                            "Start the router with --admission enforce, so that what cannot be served in time is refused at once.");
        }
        Tally.Harm harm = scene.harm();
        double patience = harm.abandoned() == 0 ? Double.POSITIVE_INFINITY : harm.patienceSeconds() / harm.abandoned();
        if (scene.deadlineSeconds() > patience) {
            account.note("Those who hung up had waited " + seconds(patience)
                            + " on average, which is less than the deadline.")
                    .so("Set --ttft-deadline below that, so that such clients are refused at once.");
        }
    }
}
