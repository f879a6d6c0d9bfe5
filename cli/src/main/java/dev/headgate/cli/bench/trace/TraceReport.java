package dev.headgate.cli.bench.trace;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.cli.bench.Distribution;
import dev.headgate.cli.bench.Numbers;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** The figures of a trace and of its replay, as rows of a table and as fields of JSON. */
final class TraceReport {
    private final Map<String, String> rows = new LinkedHashMap<>();
    private final ObjectNode json = JsonNodeFactory.instance.objectNode();
    private final IdealCache ideal;

    TraceReport(List<TraceRequest> lines, IdealCache ideal) {
        this.ideal = ideal;
        int longest = lines.stream()
                .mapToInt(line -> line.inputTokens() + line.outputTokens())
                .max()
                .orElseThrow();
        count("Requests", "requests", lines.size());
        count("Prompt tokens", "prompt_tokens", ideal.promptTokens());
        count(
                "Output tokens",
                "output_tokens",
                lines.stream().mapToLong(TraceRequest::outputTokens).sum());
        count("Longest request", "longest_request_tokens", longest);
        decimal(
                "Recorded seconds",
                "recorded_seconds",
                (lines.getLast().atMillis() - lines.getFirst().atMillis()) / 1e3);
        count("Tokens in a page", "page_tokens", ideal.pageTokens());
        count("Working set, tokens", "working_set_tokens", ideal.workingSetTokens());
        share("Ideal hit ratio", "ideal_hit_ratio", ideal.hitRatio());
    }

    /** @param loadedTokens by tier, on the prefill workers */
    void add(Replay.Result result, Map<String, Long> loadedTokens, long seed) {
        List<Replay.Served> served = result.all(Replay.Served.class);
        count("Served", "served", served.size());
        count("Refused", "refused", result.all(Replay.Refused.class).size());
        count("Failed", "failed", result.all(Replay.Failed.class).size());
        if (!served.isEmpty()) {
            long cached = served.stream().mapToLong(Replay.Served::cachedTokens).sum();
            double ratio = (double) cached
                    / served.stream().mapToLong(Replay.Served::promptTokens).sum();
            count("Cached tokens", "cached_tokens", cached);
            share("Hit ratio", "hit_ratio", ratio);
            if (ideal.cachedTokens() > 0) {
                share("  of the ideal", "share_of_ideal", ratio / ideal.hitRatio());
            }
            var firstTokens = new Distribution(
                    served.stream().map(Replay.Served::firstTokenMillis).toList());
            decimal("First token, p50 ms", "first_token_p50_ms", firstTokens.median());
            decimal("First token, p99 ms", "first_token_p99_ms", firstTokens.percentile(99));
        }
        loadedTokens.forEach((tier, tokens) -> count("Tokens from " + tier, "tokens_from_" + tier, tokens));
        decimal("Seconds", "seconds", result.seconds());
        decimal("Most seconds late", "lag_seconds", result.lagSeconds());
        rows.put("Seed", Long.toString(seed));
        json.put("seed", seed);
    }

    String json() {
        return json.toPrettyString();
    }

    String table() {
        return rows.entrySet().stream()
                .map(row -> "%-22s%14s".formatted(row.getKey(), row.getValue()))
                .collect(joining(System.lineSeparator()));
    }

    private void count(String label, String field, long value) {
        rows.put(label, String.format(Locale.ROOT, "%,d", value));
        json.put(field, value);
    }

    private void decimal(String label, String field, double value) {
        rows.put(label, Numbers.fixed(value, 1));
        json.put(field, value);
    }

    private void share(String label, String field, double value) {
        rows.put(label, Numbers.percent(value));
        json.put(field, value);
    }
}
