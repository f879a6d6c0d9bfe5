package dev.headgate.cli.bench.overload;

import dev.headgate.cli.bench.KvTransferStats;
import dev.headgate.cli.bench.Server;
import java.util.List;
import java.util.Optional;

/**
 * All that one command measured, and how.
 *
 * @param samples what the cost was fitted to; empty if it came from a file
 * @param idleProbes the time of the probe before each run, as a multiple of the fitted cost
 */
record ExperimentResult(
        String label,
        Server server,
        Traffic traffic,
        Clients.Behaviour behaviour,
        List<Long> seeds,
        PrefillCost cost,
        List<PrefillCost.Sample> samples,
        List<Double> idleProbes,
        List<LoadResult> loads,
        Optional<KvTransferStats> kvTransfer) {}
