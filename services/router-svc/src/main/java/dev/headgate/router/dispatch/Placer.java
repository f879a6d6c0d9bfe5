package dev.headgate.router.dispatch;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.fleet.WorkerLink;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/** Finds where a request can start at once. Sent anywhere else it would only wait, holding pages. */
final class Placer {
    /** A prompt overtakes only one with this many times its own tokens to go. */
    private static final int OVERTAKING_RATIO = 8;

    /** Predictions this close to the best are taken for a tie. */
    private static final double TIE_RATIO = 1.25;

    private static final double TIE_SECONDS = 0.005;

    /** Trying every pair would take the square of the fleet. This many decode workers are tried for each merit. */
    private static final int SHORTLIST = 2;

    private final Ledger ledger;
    private final boolean roundRobin;

    Placer(Ledger ledger, boolean roundRobin) {
        this.ledger = ledger;
        this.roundRobin = roundRobin;
    }

    /**
     * A decode worker with room, and the prompt's worker. A request leaves the queue once some worker is about to run
     * dry or can be overtaken. It may then go to a busier one that has its prefix, if that gives a token sooner.
     */
    Optional<Placement> place(Request request, long nowNanos) {
        List<Placement> choices = choices(request).stream()
                .filter(choice -> !choice.promptWorker().rivals().first())
                .toList();
        if (roundRobin) {
            choices = whoseTurn(choices);
        }
        List<Placement> free = choices.stream().filter(this::isFree).toList();
        if (free.isEmpty()) {
            return best(
                            choices.stream()
                                    .filter(choice -> mayOvertake(request, choice, nowNanos))
                                    .toList(),
                            request,
                            _ -> 0)
                    .map(Placement::overtaking);
        }
        int reusedWhereFree =
                free.stream().mapToInt(choice -> choice.reuse().tokens()).max().orElseThrow();
        Map<WorkerLink, Double> pending = new HashMap<>();
        return best(
                choices.stream()
                        .filter(choice ->
                                isFree(choice) || (choice.reuse().tokens() > reusedWhereFree && mayQueue(choice)))
                        .toList(),
                request,
                worker -> pending.computeIfAbsent(worker, _ -> ledger.pendingSeconds(worker, nowNanos)));
    }

    /** Whether {@link #place} is worth its cost for a request that has been waiting, short of overtaking. */
    boolean mightPlace(Request request) {
        return request.localOnly
                || request.prospects
                        .bestDecode()
                        .filter(decode -> !Ledger.isShort(request, decode))
                        .isEmpty()
                || ledger.promptWorkers().stream()
                        .anyMatch(worker -> !worker.rivals().first() && isFree(worker));
    }

    /** Why a request could not be placed. Decode counts as full only while that leaves prefill with nothing to do. */
    Diagnosis obstacle(Request request) {
        if (ledger.decoders().isEmpty()) {
            return Diagnosis.WORKER_DOWN;
        }
        boolean prefillIdle = ledger.promptWorkers().stream().anyMatch(worker -> ledger.pendingTokens(worker) == 0);
        return prefillIdle && ledger.decoders().stream().noneMatch(decode -> ledger.hasRoom(decode, request))
                ? Diagnosis.DECODE_KV_EXHAUSTED
                : Diagnosis.PREFILL_BACKLOG;
    }

    /** Has the workers that a queued request is likely to get read its prefix from their disks. */
    void prefetch(Request request) {
        Prospects prospects = request.prospects;
        ledger.promptWorkers().stream()
                .min(Comparator.comparingDouble(request::prefillSeconds))
                .ifPresent(worker -> prospects.prefetch(request, worker));
        prospects.bestDecode().ifPresent(decode -> prospects.prefetch(request, decode));
    }

    /** Ties go to the least busy decode worker and the prompt worker that has waited longest, which spreads the caches. */
    private Optional<Placement> best(List<Placement> choices, Request request, ToDoubleFunction<WorkerLink> wait) {
        ToDoubleFunction<Placement> firstToken = choice -> wait.applyAsDouble(choice.promptWorker())
                + stepSeconds(choice.decode())
                + request.prefillSeconds(choice.promptWorker(), choice.reuse());
        return choices.stream().min(Comparator.comparingDouble(firstToken)).flatMap(soonest -> {
            double limit = TIE_RATIO * firstToken.applyAsDouble(soonest) + TIE_SECONDS;
            double safe = request.deadline.firstToken() / 2;
            return choices.stream()
                    .filter(choice -> choice.reuse().tokens() >= soonest.reuse().tokens()
                            && firstToken.applyAsDouble(choice)
                                    <= (isNeglected(choice) ? Math.max(limit, safe) : limit))
                    .min(Comparator.comparingInt((Placement choice) -> ledger.running(choice.decode()))
                            .thenComparingLong(this::pendingTokens)
                            .thenComparingInt(choice ->
                                    -request.prospects.at(choice.decode()).tokens())
                            .thenComparing(
                                    choice -> choice.promptWorker().rivals().favoured())
                            .thenComparing(choice -> choice.decode().rivals().favoured())
                            .thenComparingLong(choice -> ledger.lastTurn(choice.promptWorker())));
        });
    }

    /** A worker's speed is measured only by its work. One that looks slow would get none, and so would look slow for ever. */
    private boolean isNeglected(Placement choice) {
        WorkerLink worker = choice.promptWorker();
        return !choice.local() && pendingTokens(choice) == 0 && ledger.hasMissedATurn(worker);
    }

    /** The step that a decode worker must finish first. It grows with its streams, so a hot prefix spills from there too. */
    private double stepSeconds(WorkerLink decode) {
        int streams = ledger.running(decode);
        double tokens =
                (double) decode.report().load().pagesInUse() * decode.capacity().pageTokens();
        return streams == 0 ? 0 : decode.cost().decodeSeconds(streams, tokens);
    }

    private List<Placement> whoseTurn(List<Placement> choices) {
        long turn = choices.stream()
                .filter(choice -> !choice.local())
                .mapToLong(choice -> ledger.lastTurn(choice.promptWorker()))
                .min()
                .orElse(0);
        return choices.stream()
                .filter(choice -> choice.local() || ledger.lastTurn(choice.promptWorker()) == turn)
                .toList();
    }

    private boolean isFree(Placement choice) {
        return isFree(choice.promptWorker());
    }

    private boolean isFree(WorkerLink worker) {
        return ledger.pendingTokens(worker) <= worker.capacity().chunkTokens();
    }

    private boolean mayQueue(Placement choice) {
        WorkerLink worker = choice.promptWorker();
        return ledger.promptsOn(worker).size() < worker.capacity().maxRunningRequests();
    }

    /** A prompt that decode computes itself takes nothing from a queue that waits for prefill, so it need not join. */
    Optional<Placement> placeBefore(Request head, Request request, long nowNanos) {
        List<Placement> headChoices = choices(head);
        if (headChoices.isEmpty() || headChoices.stream().anyMatch(Placement::local)) {
            return Optional.empty();
        }
        return place(request, nowNanos).filter(Placement::local);
    }

    private List<Placement> choices(Request request) {
        List<WorkerLink> large =
                ledger.decoders().stream().filter(request::fits).toList();
        List<WorkerLink> decoders = (large.isEmpty() ? ledger.decoders() : large)
                .stream()
                        .filter(decode -> decode.usable() && ledger.hasRoom(decode, request))
                        .toList();
        if (!decoders.isEmpty()) {
            request.prospects = Prospects.of(request, ledger);
        }
        return shortlist(request, decoders).stream()
                .flatMap(decode -> choices(request, decode))
                .toList();
    }

    /** Of those with the same partners: the least busy, and those that hold most of the prompt. */
    private List<WorkerLink> shortlist(Request request, List<WorkerLink> decoders) {
        if (decoders.size() <= 2 * SHORTLIST) {
            return decoders;
        }
        Comparator<WorkerLink> byLoad = Comparator.comparingInt(ledger::running)
                .thenComparing(decode -> decode.rivals().favoured());
        Comparator<WorkerLink> byCache =
                Comparator.comparingInt(decode -> -request.prospects.at(decode).tokens());
        return ledger.alike(decoders).stream()
                .flatMap(group -> Stream.concat(
                        group.stream().sorted(byLoad).limit(SHORTLIST),
                        group.stream().sorted(byCache.thenComparing(byLoad)).limit(SHORTLIST)))
                .distinct()
                .toList();
    }

    private Stream<Placement> choices(Request request, WorkerLink decode) {
        List<WorkerLink> partners = request.localOnly ? List.of() : ledger.partnersOf(decode);
        if (partners.isEmpty() || Ledger.isShort(request, decode)) {
            return Stream.of(new Placement(
                    decode,
                    partners.isEmpty() ? null : partners.getFirst(),
                    true,
                    request.prospects.at(decode),
                    false));
        }
        return partners.stream()
                .filter(WorkerLink::usable)
                .map(prefill -> new Placement(
                        decode,
                        prefill,
                        false,
                        request.prospects.through(decode, prefill, request.knownTokens()),
                        false));
    }

    private long pendingTokens(Placement choice) {
        return ledger.pendingTokens(choice.promptWorker());
    }

    private boolean mayOvertake(Request request, Placement choice, long nowNanos) {
        WorkerLink worker = choice.promptWorker();
        // The deadlines of other routers' prompts are not known here.
        if (worker.rivals().claim().promptTokens() > 0) {
            return false;
        }
        long overtakingTokens = 0;
        long longestTokens = 0;
        long pages = Ledger.pages(worker, request);
        double lastFinish = ledger.pendingSeconds(worker, nowNanos) + request.computeSeconds(worker, choice.reuse());
        List<Attempt> prompts = ledger.promptsOn(worker);
        for (Attempt attempt : prompts) {
            pages += Ledger.pages(worker, attempt.request);
            if (attempt.placement.overtakes()) {
                overtakingTokens += attempt.pendingTokens();
            } else if (canWait(attempt, lastFinish, nowNanos)) {
                longestTokens = Math.max(longestTokens, attempt.pendingTokens());
            } else {
                return false;
            }
        }
        LoadReport.Capacity capacity = worker.capacity();
        return longestTokens
                        >= (long) OVERTAKING_RATIO
                                * (request.knownTokens() - choice.reuse().tokens())
                && overtakingTokens <= capacity.chunkTokens()
                && pages <= capacity.pagesTotal()
                && prompts.size() < capacity.maxRunningRequests();
    }

    private static boolean canWait(Attempt attempt, double finish, long nowNanos) {
        Request overtaken = attempt.request;
        return overtaken.age(nowNanos) + finish
                <= Math.min(
                        Admission.CAUTION * overtaken.deadline.firstToken(),
                        overtaken.allowance(
                                overtaken.prefillSeconds(attempt.placement.promptWorker(), attempt.placement.reuse())));
    }
}
