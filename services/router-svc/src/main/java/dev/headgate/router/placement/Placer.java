package dev.headgate.router.placement;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.request.Deadline;
import dev.headgate.router.workers.Worker;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/** Finds where a request can start at once. Sent anywhere else it would only wait, holding pages. */
public final class Placer {
    /** A prompt overtakes only one with this many times its own tokens to go. */
    private static final int OVERTAKING_RATIO = 8;

    /** Predictions this close to the best are taken for a tie. */
    private static final double TIE_RATIO = 1.25;

    private static final double TIE_SECONDS = 0.005;

    /** Trying every pair would take the square of the fleet. This many decode workers are tried for each merit. */
    private static final int SHORTLIST = 2;

    private final Ledger ledger;
    private final Peers peers;
    private final boolean roundRobin;

    public Placer(Ledger ledger, boolean roundRobin) {
        this.ledger = ledger;
        this.peers = ledger.peers();
        this.roundRobin = roundRobin;
    }

    /**
     * A decode worker with free capacity, and the prompt's worker. A request leaves the queue once some worker is about to run
     * dry or can be overtaken. It may then go to a busier one that has its prefix, if that gives a token sooner.
     */
    public Optional<Placement> place(Job job, long nowNanos) {
        List<Placement> options = options(job).stream()
                .filter(option -> !peers.haveTheTurn(option.promptWorker()))
                .toList();
        if (roundRobin) {
            options = whoseTurn(options);
        }
        List<Placement> free = options.stream().filter(this::isFree).toList();
        if (free.isEmpty()) {
            return best(
                            options.stream()
                                    .filter(option -> mayOvertake(job, option, nowNanos))
                                    .toList(),
                            job,
                            _ -> 0)
                    .map(Placement::overtaking);
        }
        int reusedWhereFree =
                free.stream().mapToInt(option -> option.reuse().tokens()).max().orElseThrow();
        Map<Worker, Double> pending = new HashMap<>();
        return best(
                options.stream()
                        .filter(option ->
                                isFree(option) || (option.reuse().tokens() > reusedWhereFree && mayQueue(option)))
                        .toList(),
                job,
                worker -> pending.computeIfAbsent(worker, _ -> ledger.pendingSeconds(worker, nowNanos)));
    }

    /** Whether {@link #place} is worth its cost for a request that has been waiting, short of overtaking. */
    public boolean mightPlace(Job job) {
        return job.localOnly()
                || job.matches()
                        .bestDecode()
                        .filter(decode -> !job.isShortFor(decode))
                        .isEmpty()
                || ledger.promptWorkers().stream().anyMatch(worker -> !peers.haveTheTurn(worker) && isFree(worker));
    }

    /** Has the workers that a queued request is likely to get read its prefix from their disks. */
    public void prefetch(Job job) {
        PrefixMatches matches = job.matches();
        ledger.promptWorkers().stream()
                .min(Comparator.comparingDouble(job::prefillSeconds))
                .ifPresent(worker -> matches.prefetch(worker));
        matches.bestDecode().ifPresent(decode -> matches.prefetch(decode));
    }

    /** Ties go to the least busy decode worker and the prompt worker that has waited longest, which spreads the caches. */
    private Optional<Placement> best(List<Placement> options, Job job, ToDoubleFunction<Worker> wait) {
        ToDoubleFunction<Placement> firstToken = option -> wait.applyAsDouble(option.promptWorker())
                + stepSeconds(option.decode())
                + job.prefillSeconds(option.promptWorker(), option.reuse());
        return options.stream().min(Comparator.comparingDouble(firstToken)).flatMap(soonest -> {
            double limit = TIE_RATIO * firstToken.applyAsDouble(soonest) + TIE_SECONDS;
            double safe = job.deadline().firstToken() / 2;
            return options.stream()
                    .filter(option -> option.reuse().tokens() >= soonest.reuse().tokens()
                            && firstToken.applyAsDouble(option)
                                    <= (isNeglected(option) ? Math.max(limit, safe) : limit))
                    .min(Comparator.comparingInt((Placement option) -> ledger.running(option.decode()))
                            .thenComparingLong(this::pendingTokens)
                            .thenComparingInt(
                                    option -> -job.matches().at(option.decode()).tokens())
                            .thenComparing(option -> peers.prefer(option.promptWorker()))
                            .thenComparing(option -> peers.prefer(option.decode()))
                            .thenComparingLong(option -> ledger.lastTurn(option.promptWorker())));
        });
    }

    /** A worker's speed is measured only by its work. One that looks slow would get none, and so would look slow for ever. */
    private boolean isNeglected(Placement option) {
        Worker worker = option.promptWorker();
        return option.takesATurn() && pendingTokens(option) == 0 && ledger.hasMissedATurn(worker);
    }

    /** The step that a decode worker must finish first. It grows with its streams, so a hot prefix spills from there too. */
    private double stepSeconds(Worker decode) {
        int streams = ledger.running(decode);
        double tokens =
                (double) decode.report().load().pagesInUse() * decode.capacity().pageTokens();
        return streams == 0 ? 0 : decode.cost().decodeSeconds(streams, tokens);
    }

    private List<Placement> whoseTurn(List<Placement> options) {
        long turn = options.stream()
                .filter(Placement::takesATurn)
                .mapToLong(option -> ledger.lastTurn(option.promptWorker()))
                .min()
                .orElse(0);
        return options.stream()
                .filter(option -> !option.takesATurn() || ledger.lastTurn(option.promptWorker()) == turn)
                .toList();
    }

    private boolean isFree(Placement option) {
        return isFree(option.promptWorker());
    }

    private boolean isFree(Worker worker) {
        return ledger.pendingTokens(worker) <= worker.capacity().chunkTokens();
    }

    private boolean mayQueue(Placement option) {
        Worker worker = option.promptWorker();
        return ledger.promptsOn(worker).size() < worker.capacity().maxRunningRequests();
    }

    /** A prompt that decode computes itself takes nothing from a queue that waits for prefill, so it need not join. */
    public Optional<Placement> placeOnArrival(Job job, Job head, long nowNanos) {
        if (job.equals(head)) {
            return place(job, nowNanos);
        }
        List<Placement> headOptions = options(head);
        if (headOptions.isEmpty() || headOptions.stream().anyMatch(Placement::local)) {
            return Optional.empty();
        }
        return place(job, nowNanos).filter(Placement::local);
    }

    private List<Placement> options(Job job) {
        List<Worker> large = ledger.decoders().stream().filter(job::fits).toList();
        List<Worker> decoders = (large.isEmpty() ? ledger.decoders() : large)
                .stream()
                        .filter(decode -> decode.health().usable() && ledger.hasCapacity(decode, job))
                        .toList();
        if (!decoders.isEmpty()) {
            job.matches().refresh(ledger);
        }
        return shortlist(job, decoders).stream()
                .flatMap(decode -> options(job, decode))
                .toList();
    }

    /** Of those with the same partners: the least busy, and those that hold most of the prompt. */
    private List<Worker> shortlist(Job job, List<Worker> decoders) {
        if (decoders.size() <= 2 * SHORTLIST) {
            return decoders;
        }
        Comparator<Worker> byLoad =
                Comparator.comparingInt(ledger::running).thenComparing(decode -> peers.prefer(decode));
        Comparator<Worker> byCache =
                Comparator.comparingInt(decode -> -job.matches().at(decode).tokens());
        return ledger.alike(decoders).stream()
                .flatMap(group -> Stream.concat(
                        group.stream().sorted(byLoad).limit(SHORTLIST),
                        group.stream().sorted(byCache.thenComparing(byLoad)).limit(SHORTLIST)))
                .distinct()
                .toList();
    }

    private Stream<Placement> options(Job job, Worker decode) {
        List<Worker> partners = job.localOnly() && decode.computesPrompts() ? List.of() : ledger.partnersOf(decode);
        if (decode.computesPrompts() && (partners.isEmpty() || job.isShortFor(decode))) {
            return Stream.of(new Placement(
                    decode,
                    partners.isEmpty() ? null : partners.getFirst(),
                    true,
                    job.matches().at(decode),
                    false));
        }
        return partners.stream()
                .filter(prefill -> prefill.health().usable())
                .map(prefill ->
                        new Placement(decode, prefill, false, job.matches().through(decode, prefill), false));
    }

    private long pendingTokens(Placement option) {
        return ledger.pendingTokens(option.promptWorker());
    }

    private boolean mayOvertake(Job job, Placement option, long nowNanos) {
        Worker worker = option.promptWorker();
        // The deadlines of peer routers' prompts are not known here.
        if (!worker.letsOvertake() || peers.claimOn(worker).promptTokens() > 0) {
            return false;
        }
        long overtakingTokens = 0;
        long longestTokens = 0;
        long pages = Ledger.pages(worker, job);
        double lastFinish = ledger.pendingSeconds(worker, nowNanos) + job.computeSeconds(worker, option.reuse());
        List<Booking> prompts = ledger.promptsOn(worker);
        for (Booking booking : prompts) {
            pages += Ledger.pages(worker, booking.job());
            if (booking.placement().overtakes()) {
                overtakingTokens += booking.pendingTokens();
            } else if (canWait(booking, lastFinish, nowNanos)) {
                longestTokens = Math.max(longestTokens, booking.pendingTokens());
            } else {
                return false;
            }
        }
        LoadReport.Capacity capacity = worker.capacity();
        return longestTokens
                        >= (long) OVERTAKING_RATIO
                                * (job.knownTokens() - option.reuse().tokens())
                && overtakingTokens <= capacity.chunkTokens()
                && pages <= capacity.pagesTotal()
                && prompts.size() < capacity.maxRunningRequests();
    }

    private static boolean canWait(Booking booking, double finish, long nowNanos) {
        Job overtaken = booking.job();
        return overtaken.age(nowNanos) + finish
                <= Math.min(
                        Deadline.CAUTION * overtaken.deadline().firstToken(),
                        overtaken
                                .deadline()
                                .allowance(overtaken.prefillSeconds(
                                        booking.placement().promptWorker(),
                                        booking.placement().reuse())));
    }
}
