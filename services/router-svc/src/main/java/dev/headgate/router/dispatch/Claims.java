package dev.headgate.router.dispatch;

import dev.headgate.protocol.message.Claim;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.fleet.Fleet;
import dev.headgate.router.fleet.WorkerLink;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Tells the workers that other routers use too what this one has placed on them, and what it has waiting. */
final class Claims {
    /** A queue of prompts that are all cached takes no time, and must still get its turn. */
    private static final double LEAST_SECONDS = 1e-6;

    private final Loop loop;
    private final Fleet fleet;
    private final Ledger ledger;
    private final FairQueue queue;
    private final OutputLengths outputs;
    private double queuedSeconds;
    private Set<WorkerLink> awaited = Set.of();

    Claims(Loop loop, Fleet fleet, Ledger ledger, FairQueue queue, OutputLengths outputs) {
        this.loop = loop;
        this.fleet = fleet;
        this.ledger = ledger;
        this.queue = queue;
        this.outputs = outputs;
    }

    /** @param seconds for how long the queue will keep the cluster busy */
    void renewAll(double seconds) {
        List<WorkerLink> shared =
                fleet.workers().stream().filter(WorkerLink::shared).toList();
        queuedSeconds = Math.max(LEAST_SECONDS, seconds);
        awaited = shared.isEmpty() || queue.isEmpty() ? Set.of() : wantedBy(queue.first());
        renew(shared);
    }

    /** A turn that this router no longer needs must not keep the others waiting. */
    void onQueueEmpty() {
        if (!awaited.isEmpty()) {
            renewAll(0);
        }
    }

    void renew(List<WorkerLink> workers) {
        Claim.Queued queued = null;
        for (WorkerLink worker : workers) {
            if (worker.shared()) {
                queued = queued == null ? queued() : queued;
                worker.claim(placedOn(worker, awaited.contains(worker) ? queued : Claim.Queued.NONE));
            }
        }
    }

    private Set<WorkerLink> wantedBy(Request head) {
        return Stream.concat(
                        ledger.promptWorkers().stream(),
                        ledger.decoders().stream().filter(decode -> head.localOnly || Ledger.isShort(head, decode)))
                .filter(WorkerLink::usable)
                .collect(Collectors.toSet());
    }

    private Claim.Queued queued() {
        double[] ages = queue.ages(loop.nanoTime());
        return ages.length == 0
                ? Claim.Queued.NONE
                : new Claim.Queued(
                        queuedSeconds,
                        Arrays.stream(ages).max().orElseThrow(),
                        Arrays.stream(ages).average().orElseThrow());
    }

    private Claim placedOn(WorkerLink worker, Claim.Queued queued) {
        List<Attempt> prompts = ledger.promptsOn(worker);
        long tokens = prompts.stream().mapToLong(Attempt::pendingTokens).sum();
        double seconds = prompts.stream().mapToDouble(Attempt::pendingSeconds).sum();
        Set<Attempt> streams = ledger.on(worker);
        if (worker.role() == LoadReport.Role.PREFILL || streams.isEmpty()) {
            return new Claim(tokens, seconds, 0, 0, 0, 0, queued);
        }
        double secondsPerToken = ledger.secondsPerToken(worker);
        return new Claim(
                tokens,
                seconds,
                streams.size(),
                ledger.ownPages(worker, _ -> true),
                ledger.ownPages(worker, attempt -> !attempt.reported()),
                streams.stream()
                        .mapToDouble(attempt ->
                                attempt.pendingSeconds() + outputs.remaining(attempt.request) * secondsPerToken)
                        .sum(),
                queued);
    }
}
