package dev.headgate.router.explain.report;

import static dev.headgate.router.explain.report.Words.count;
import static dev.headgate.router.explain.report.Words.seconds;

import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import java.util.TreeMap;

/** The causes that need no queue. Each method notes its facts, and returns the summary. */
record ClientFindings(Scene scene, Account account) {
    private static final int CROWD_OF_STREAMS = 8;

    String deadlines() {
        double deadline = scene.deadlineSeconds();
        double own = scene.example().map(Tally.Example::ownSeconds).orElse(0.0);
        account.note(scene.deadlines())
                .so(
                        scene.clientsSetTheDeadline()
                                ? "Have the client allow more time, in x-ttft-deadline-ms or its own timeout, or shorten its prompts."
                                : "Raise --ttft-deadline, or shorten the prompts.");
        account.note(
                        own > deadline
                                ? "One such prompt needs about " + seconds(own) + " even on an idle server."
                                : "One such prompt did not finish within that, with nothing ahead of it.")
                .rulesOutIf(
                        true,
                        "More workers will not help, and nor will a lower max_tokens: only a faster worker would.");
        return "The deadline of " + seconds(deadline) + " is shorter than one such prompt needs.";
    }

    String tenants() {
        new TreeMap<>(scene.ended().limits())
                .forEach((limit, refusals) -> account.note("Tenant " + limit + ": " + count(refusals, "refusal") + ".")
                        .so(
                                "Raise that limit in the tenant's entry of the config file, or have its client honour Retry-After.")
                        .rulesOutIf(
                                true,
                                "More workers will not help: a tenant's limits apply however idle the cluster is."));
        return "Requests were refused at their tenant's own limit, not for lack of capacity.";
    }

    String timeouts() {
        Tally.Harm harm = scene.harm();
        int stalled = scene.ended().endedWith(EndReason.Cause.CLIENT_STALLED);
        if (2 * stalled > harm.total()) {
            account.note(count(stalled, "client") + " fell too far behind in reading a reply.")
                    .so("Have the clients, and any proxy before them, read a stream as it comes.");
            return "Clients stopped reading their replies.";
        }
        HangUps timeouts = HangUps.in(scene.samples(), Diagnosis.CANCELLED);
        boolean early = 2 * harm.abandonedEarly() > harm.abandoned();
        long streams = Math.round(scene.most(Sample::decodeStreams));
        boolean crowded = !early && streams >= CROWD_OF_STREAMS;
        account.note((timeouts.count() > 0
                                ? count(timeouts.count(), "client") + " left after the same "
                                        + seconds(timeouts.seconds()) + ", as a timeout would make them,"
                                : "The clients left")
                        + (early ? " before a first token." : " in mid-reply.") + " They had not waited behind others.")
                .so("Raise the timeout of the clients, or of a proxy before the router, or "
                        + (early ? "stream the replies and send shorter prompts." : "ask for a lower max_tokens."))
                .rulesOutIf(!crowded, "More workers will not help: these requests did not wait behind others.");
        if (crowded) {
            account.note("Up to " + streams + " streams shared each step of a decode worker.")
                    .so("Or add decode workers, so that fewer streams share each step.");
        }
        return "Clients allowed less time than their own requests take.";
    }

    String unexplained() {
        account.note(
                scene.ended().unexplained() == 0
                        ? "Prompts queued for over three times as long as the work in the queue takes."
                        : count(scene.ended().unexplained(), "request")
                                + " took longer than any queue or fault explains.");
        scene.example()
                .map(Tally.Example::step)
                .ifPresent(
                        step -> account.note("The longest part of that was " + Words.stay(step) + ".")
                                .so(
                                        "See whether " + (step.worker() == null ? "the router's" : "that worker's")
                                                + " host is short of CPU or memory, or the network to it is slow. Just after a start, Java is also still compiling."));
        return "Requests waited longer than the work ahead of them explains, and the router cannot see why.";
    }
}
