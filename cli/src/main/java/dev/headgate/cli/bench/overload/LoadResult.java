package dev.headgate.cli.bench.overload;

import dev.headgate.cli.bench.Prompts;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * One load, pooled over its seeds.
 *
 * @param seconds from the first request to the last response, summed over the runs
 * @param routerWastedTokens by the server's own metric, if it has one
 * @param refusals how many attempts were refused for each reason
 * @param errors how many attempts failed with each of the first few messages
 * @param cacheHits first attempts that were served partly from a cache, which would make goodput too high
 */
record LoadResult(
        Load load,
        double seconds,
        List<Double> goodputBySeed,
        double wastedPrefillSeconds,
        Optional<Long> routerWastedTokens,
        Map<ClientGroup, GroupStats> groups,
        Map<String, Integer> refusals,
        Map<String, Integer> errors,
        int cacheHits) {
    private static final int MAX_KINDS = 8;

    static LoadResult of(Load load, List<Run> runs, Optional<Long> routerWastedTokens) {
        double seconds = runs.stream().mapToDouble(Run::seconds).sum();
        Map<ClientGroup, List<ClientResult>> clients = new EnumMap<>(ClientGroup.class);
        Map<String, Integer> refusals = new TreeMap<>();
        Map<String, Integer> errors = new TreeMap<>();
        int cacheHits = 0;
        for (ClientResult client :
                runs.stream().flatMap(run -> run.clients().stream()).toList()) {
            clients.computeIfAbsent(client.group(), _ -> new ArrayList<>()).add(client);
            for (Attempt attempt : client.attempts()) {
                switch (attempt.outcome()) {
                    case Attempt.Refused refused -> tally(refusals, refused.reason());
                    case Attempt.Failed failed -> tally(errors, failed.message());
                    case Attempt.Served(int cached) ->
                        cacheHits += cached > Prompts.MAX_CACHED_TOKENS
                                        && client.attempts().size() == 1
                                ? 1
                                : 0;
                    case Attempt.TimedOut _, Attempt.Aborted _ -> {}
                }
            }
        }
        Map<ClientGroup, GroupStats> groups = new EnumMap<>(ClientGroup.class);
        clients.forEach((group, members) -> groups.put(group, GroupStats.of(members, seconds)));
        return new LoadResult(
                load,
                seconds,
                runs.stream()
                        .map(run -> GroupStats.of(run.clients(), run.seconds()).goodput())
                        .toList(),
                runs.stream().mapToDouble(Run::wastedPrefillSeconds).sum(),
                routerWastedTokens,
                groups,
                refusals,
                errors,
                cacheHits);
    }

    double goodput() {
        return groups.values().stream().mapToDouble(GroupStats::goodput).sum();
    }

    private static void tally(Map<String, Integer> counts, String kind) {
        counts.merge(counts.size() < MAX_KINDS || counts.containsKey(kind) ? kind : "others", 1, Integer::sum);
    }
}
