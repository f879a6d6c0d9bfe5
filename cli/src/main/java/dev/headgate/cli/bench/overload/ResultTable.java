package dev.headgate.cli.bench.overload;

import static dev.headgate.cli.bench.Numbers.fixed;

import dev.headgate.cli.bench.Distribution;
import dev.headgate.cli.bench.KvTransferStats;
import dev.headgate.cli.bench.Numbers;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;

/** An experiment's result for people: a column for each load, and a block of rows for each group of clients. */
final class ResultTable {
    private static final String NONE = "-";

    private final ExperimentResult findings;
    private final List<String> lines = new ArrayList<>();

    private ResultTable(ExperimentResult findings) {
        this.findings = findings;
    }

    static String of(ExperimentResult findings) {
        ResultTable table = new ResultTable(findings);
        table.heading();
        table.wholeServer();
        for (ClientGroup group : ClientGroup.values()) {
            if (findings.loads().stream().anyMatch(load -> load.groups().containsKey(group))) {
                table.group(group);
            }
        }
        table.notes();
        return String.join("\n", table.lines);
    }

    private void heading() {
        Traffic traffic = findings.traffic();
        PrefillCost cost = findings.cost();
        Distribution probes = new Distribution(findings.idleProbes());
        lines.add(findings.label() + "  " + findings.server().endpoint().url() + "  "
                + findings.server().model());
        lines.add("Prompts of " + cost.tokens(traffic.shortestSeconds()) + " to "
                + cost.tokens(traffic.longestSeconds())
                + " tokens, " + fixed(traffic.shortestSeconds(), 2) + " to " + fixed(traffic.longestSeconds(), 2)
                + " s of idle prefill. Clients wait " + Numbers.plain(Seconds.of(traffic.patience())) + " s"
                + (findings.behaviour().retry() ? " and retry" : "") + ". Seeds " + findings.seeds() + ".");
        lines.add("Idle prefill: " + fixed(cost.secondsAt1000Tokens(), 3) + " s * (tokens / 1000)^"
                + fixed(cost.exponent(), 2)
                + ". Probes between runs took " + fixed(probes.percentile(0), 2) + " to "
                + fixed(probes.percentile(100), 2)
                + " times that, median " + fixed(probes.median(), 2) + ".");
    }

    private void wholeServer() {
        lines.add("");
        row("Server", load -> load.load().name());
        row("  goodput", load -> share(load.goodput()));
        row("  goodput of the worst seed", load -> share(Collections.min(load.goodputBySeed())));
        row("  time to the last response, s", load -> fixed(load.seconds(), 1));
        row("  wasted prefill, s", load -> fixed(load.wastedPrefillSeconds(), 1));
        if (findings.loads().stream().anyMatch(load -> load.routerWastedTokens().isPresent())) {
            row(
                    "  wasted by the router's count, tokens",
                    load -> load.routerWastedTokens().map(String::valueOf).orElse(NONE));
        }
    }

    private void group(ClientGroup group) {
        lines.add("");
        row(group.title, load -> load.load().name());
        row(group, "offered", GroupStats::offered);
        row(group, "served", GroupStats::served);
        row(group, "refused", GroupStats::refused);
        row(group, "timed out", GroupStats::timedOut);
        if (group == ClientGroup.ABORTING) {
            row(group, "hung up", GroupStats::aborted);
        }
        row(group, "errors", GroupStats::errors);
        if (findings.behaviour().retry()) {
            row(group, "attempts", GroupStats::attempts);
        }
        if (group == ClientGroup.ABORTING) {
            return;
        }
        row(group, "share served", figures -> share(figures.servedShare()));
        row(group, "first token p50 / p99, s", figures -> percentiles(figures.firstTokenSeconds(), 1, 50, 99));
        row(
                group,
                "refusals within " + GroupStats.PROMPT_REFUSAL_MILLIS + " ms",
                figures -> share(figures.promptRefusalShare()));
        row(group, "refusal p50 / p95, ms", figures -> percentiles(figures.refusalMillis(), 0, 50, 95));
        row(group, "admitted of the shortest quarter", figures -> share(figures.shortestQuarterAdmitted()));
        row(group, "admitted of the longest quarter", figures -> share(figures.longestQuarterAdmitted()));
        row(
                group,
                "longest over shortest",
                figures -> Double.isFinite(figures.longestOverShortest())
                        ? fixed(figures.longestOverShortest(), 2)
                        : NONE);
    }

    private void notes() {
        lines.add("");
        List<GroupStats> all = findings.loads().stream()
                .flatMap(load -> load.groups().values().stream())
                .toList();
        long refusals = all.stream().mapToLong(GroupStats::refusals).sum();
        long prompt = all.stream().mapToLong(GroupStats::promptRefusals).sum();
        if (refusals > 0) {
            lines.add("Refusals within " + GroupStats.PROMPT_REFUSAL_MILLIS + " ms, over all loads: " + prompt + " of "
                    + refusals + ", " + share((double) prompt / refusals));
        }
        for (LoadResult load : findings.loads()) {
            String name = load.load().name();
            if (!load.refusals().isEmpty()) {
                lines.add("Refusals, " + name + ": "
                        + load.refusals().entrySet().stream()
                                .map(reason -> reason.getKey() + " (" + reason.getValue() + ")")
                                .collect(Collectors.joining(", ")));
            }
            load.errors()
                    .forEach((message, count) -> lines.add("Errors, " + name + ": " + message + " (" + count + ")"));
            if (load.cacheHits() > 0) {
                lines.add("Goodput is too high, " + name + ": " + load.cacheHits()
                        + " new prompts were served from a cache");
            }
            if (load.goodputBySeed().size() < findings.seeds().size()) {
                lines.add(
                        "Cut short, " + name + ": only " + load.goodputBySeed().size() + " of the seeds were played");
            }
        }
        lines.add(findings.kvTransfer()
                .map(KvTransferStats::line)
                .orElse("KV transfer: not checked; the server is not Headgate, or its /status needs --admin-key"));
    }

    private void row(ClientGroup group, String name, Function<GroupStats, Object> cell) {
        row(
                "  " + name,
                load -> Optional.ofNullable(load.groups().get(group)).map(cell).orElse(NONE));
    }

    private void row(String name, Function<LoadResult, Object> cell) {
        lines.add("%-38s".formatted(name)
                + findings.loads().stream().map(cell).map(" %13s"::formatted).collect(Collectors.joining()));
    }

    private static String share(double share) {
        return Double.isNaN(share) ? NONE : Numbers.percent(share);
    }

    private static String percentiles(Distribution samples, int decimals, int low, int high) {
        return samples.isEmpty()
                ? NONE
                : fixed(samples.percentile(low), decimals) + " / " + fixed(samples.percentile(high), decimals);
    }
}
