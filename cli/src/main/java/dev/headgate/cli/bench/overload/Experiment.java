package dev.headgate.cli.bench.overload;

import dev.headgate.cli.bench.KvTransferStats;
import dev.headgate.cli.bench.Numbers;
import dev.headgate.cli.bench.ServerOptions;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/** Plays loads one after another, each on an idle server, and keeps what it has measured so far. */
final class Experiment {
    private final ServerOptions server;
    private final Clients clients;
    private final Traffic traffic;
    private final PrefillCost cost;
    private final int recalibrations;
    private final Consumer<String> progress;
    private final IdleWaiter idleWaiter;

    private final List<LoadResult> results = new ArrayList<>();
    private final List<Double> idleProbes = new ArrayList<>();
    private final List<KvTransferStats> kvTransfers = new ArrayList<>();
    private boolean pagesExpected;

    Experiment(
            ServerOptions server,
            Clients clients,
            Traffic traffic,
            PrefillCost cost,
            int recalibrations,
            Consumer<String> progress) {
        this.recalibrations = recalibrations;
        this.server = server;
        this.clients = clients;
        this.traffic = traffic;
        this.cost = cost;
        this.progress = progress;
        this.idleWaiter = new IdleWaiter(server.admin(), clients, cost, cost.tokens(traffic.shortestSeconds()));
    }

    void run(List<Load> loads, List<Long> seeds) throws InterruptedException {
        for (Load load : loads) {
            Clients.checkTokenLimit(traffic.draw(load, seeds.getFirst()), cost);
        }
        progress.accept("rehearsing a burst");
        clients.play(traffic.rehearsal(), cost);
        for (Load load : loads) {
            List<Run> runs = new ArrayList<>();
            List<Long> wastedTokens = new ArrayList<>();
            try {
                for (long seed : seeds) {
                    idleProbes.add(idleWaiter.await());
                    double before = slowdown();
                    play(load, seed, runs::add, wastedTokens::add);
                    if (recalibrations > 0) {
                        runs.set(runs.size() - 1, repriced(runs.getLast(), before));
                    }
                }
            } finally {
                // A server that stops answering is a finding too, so the runs up to then are kept.
                if (!runs.isEmpty()) {
                    results.add(LoadResult.of(load, runs, wastedTokens.stream().reduce(Long::sum)));
                }
            }
        }
    }

    /** The server's counters are read around the run alone, so that no probe can pass for its KV transfer. */
    private void play(Load load, long seed, Consumer<Run> onRun, Consumer<Long> onWastedTokens)
            throws InterruptedException {
        Optional<KvTransferStats.Counters> before = server.kvTransferCounters();
        Optional<Long> wastedBefore = WasteMetric.read(server.admin());
        progress.accept("playing " + load.name() + ", seed " + seed);

        Run run = clients.play(traffic.draw(load, seed), cost);
        onRun.accept(run);
        GroupStats all = GroupStats.of(run.clients(), run.seconds());
        progress.accept("  " + all.served() + " of " + all.offered() + " served, " + all.refused() + " refused, "
                + all.timedOut() + " timed out, " + all.errors() + " errors; goodput "
                + Numbers.percent(all.goodput()));

        idleWaiter.awaitEmptyStatus();
        Optional<KvTransferStats.Counters> after = server.kvTransferCounters();
        if (before.isPresent() && after.isPresent()) {
            kvTransfers.add(KvTransferStats.between(before.get(), after.get()));
            pagesExpected |= before.get().hasPrefillWorker() && all.served() > 0;
        }
        WasteMetric.read(server.admin())
                .map(wasted -> wasted - wastedBefore.orElse(0L))
                .ifPresent(onWastedTokens);
    }

    private Run repriced(Run run, double slowdownBefore) throws InterruptedException {
        idleProbes.add(idleWaiter.await());
        double slowdown = (slowdownBefore + slowdown()) / 2;
        Run repriced = new Run(run.clients().stream()
                .map(client -> new ClientResult(client.group(), slowdown * client.prefillSeconds(), client.attempts()))
                .toList());
        progress.accept(
                "  idle prompts around it took " + Numbers.fixed(slowdown, 2) + " times the fitted cost; goodput "
                        + Numbers.percent(GroupStats.of(repriced.clients(), repriced.seconds())
                                .goodput()));
        return repriced;
    }

    /** What a middling prompt costs the idle server now, as a multiple of the fitted cost. */
    private double slowdown() throws InterruptedException {
        int tokens = cost.tokens((traffic.shortestSeconds() + traffic.longestSeconds()) / 2);
        double mean = 0;
        for (int i = 0; i < recalibrations; i++) {
            mean += clients.idleSeconds(ClientGroup.MAIN, tokens) / recalibrations;
        }
        return mean / cost.seconds(tokens);
    }

    List<LoadResult> results() {
        return List.copyOf(results);
    }

    /** The time of the probe before each run, as a multiple of the fitted cost. */
    List<Double> idleProbes() {
        return List.copyOf(idleProbes);
    }

    Optional<KvTransferStats> kvTransfer() {
        return kvTransfers.stream().reduce(KvTransferStats::plus);
    }

    /** @throws BenchException if the server is Headgate with a prefill worker, and served without moving a page */
    void checkKvTransfer() {
        kvTransfer().ifPresent(server::checkRequired);
        if (pagesExpected) {
            kvTransfer().ifPresent(KvTransferStats::requirePages);
        }
    }
}
