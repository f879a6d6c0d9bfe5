package dev.headgate.router.placement;

import dev.headgate.router.request.Obstacle;
import dev.headgate.router.request.Phase;
import dev.headgate.router.workers.Worker;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads from the ledger what a job is waiting for at this moment. */
public record Obstacles(Ledger ledger) {
    /** For one that could not be placed. Prompts that wait for prefill fill decode too, and that is not held against it. */
    public Obstacle inQueue(Job job) {
        List<Worker> decoders = ledger.decoders();
        List<Worker> promptWorkers = ledger.promptWorkers();
        if (promptWorkers.stream().allMatch(worker -> worker.decodes() && !worker.computesPrompts())) {
            return Obstacle.NO_WORKER;
        }
        if (decoders.stream().noneMatch(decode -> decode.health().permitted())) {
            return Obstacle.OPEN_BREAKER;
        }
        Obstacle general = forAll();
        if (general != null) {
            return general;
        }
        if (decoders.stream().allMatch(this::isFullOfStreams)) {
            return Obstacle.RUNNING_REQUESTS;
        }
        if (promptWorkers.stream().allMatch(worker -> ledger.pendingTokens(worker) > 0)
                || decoders.stream().anyMatch(decode -> ledger.hasCapacity(decode, job))) {
            return Obstacle.OTHER_PROMPTS;
        }
        return decoders.stream().allMatch(decode -> ledger.running(decode) >= ledger.maxRunning(decode))
                ? Obstacle.RUNNING_REQUESTS
                : Obstacle.KV_PAGES;
    }

    /** What keeps any prompt from starting, though the forecast takes it for slow prefill. There must be a decode worker. */
    public @Nullable Obstacle forAll() {
        List<Worker> promptWorkers = ledger.promptWorkers();
        if (ledger.decoders().stream().allMatch(Worker::stuck)
                || promptWorkers.stream().allMatch(Worker::stuck)) {
            return Obstacle.STUCK_WORKER;
        }
        boolean noSlot = promptWorkers.stream().anyMatch(Worker::passesPromptsOver)
                && promptWorkers.stream().allMatch(worker -> worker.passesPromptsOver() || isFullOfStreams(worker));
        return noSlot ? Obstacle.RUNNING_REQUESTS : null;
    }

    /** Null if it is being worked on, or if nothing that the router knows of is in its way. */
    public @Nullable Obstacle onWorker(Booking booking, Phase phase) {
        Placement placement = booking.placement();
        if (placement.decode().stuck()
                || (booking.pendingTokens() > 0 && placement.promptWorker().stuck())) {
            return Obstacle.STUCK_WORKER;
        }
        if (phase == Phase.PREEMPTED || (phase == Phase.DECODE_WAIT && lacksPages(placement.decode(), booking.job()))) {
            return Obstacle.KV_PAGES;
        }
        if (booking.pendingTokens() > 0 && placement.promptWorker().passesPromptsOver()) {
            return Obstacle.RUNNING_REQUESTS;
        }
        boolean awaitsTurn = phase == Phase.PREFILL_WAIT || (phase == Phase.DECODE_WAIT && placement.local());
        return awaitsTurn && isBehindOthers(booking) ? Obstacle.OTHER_PROMPTS : null;
    }

    private boolean isFullOfStreams(Worker decode) {
        int running = ledger.running(decode);
        return running >= ledger.maxRunning(decode)
                && 2
                                * ledger.on(decode).stream()
                                        .filter(booking -> booking.pendingTokens() > 0)
                                        .count()
                        < running;
    }

    private boolean lacksPages(Worker decode, Job job) {
        var load = decode.report().load();
        return load.waitingRequests() > 0
                && load.pagesInUse() + load.runningRequests() + Ledger.pages(decode, job)
                        > decode.capacity().pagesTotal();
    }

    /** Prompts that came after it, and wait as it does, are not in its way. */
    private boolean isBehindOthers(Booking booking) {
        Worker worker = booking.placement().promptWorker();
        List<Booking> prompts = ledger.promptsOn(worker);
        return prompts.indexOf(booking) > 0
                || prompts.stream().anyMatch(Booking::begun)
                || ledger.peers().claimOn(worker).promptTokens() > 0;
    }
}
