package dev.headgate.cli.bench;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * The figures of a run, for people and for programs.
 *
 * @param results the target, then the server that it is compared with, if any
 */
record Report(List<Throughput.Result> results, Optional<KvTransferStats> kvTransfer, long seed) {
    private static final List<Integer> PERCENTILES = List.of(50, 90, 99);

    String table() {
        List<String> lines = new ArrayList<>();
        for (Throughput.Result result : results) {
            lines.add(result.server().endpoint().url() + "  " + result.server().model());
            lines.add(row("", "tokens/s", "min..max", "first token, ms", "token gap, ms"));
            lines.add(row("", "median", "", "p50 / p90 / p99", "p50 / p90 / p99"));
            for (Measurement measurement : result.measurements()) {
                Distribution rate = measurement.tokensPerSecond();
                lines.add(row(
                        measurement.workload().name(),
                        number(rate.median()),
                        number(rate.percentile(0)) + ".." + number(rate.percentile(100)),
                        percentiles(measurement.firstTokenMillis()),
                        percentiles(measurement.gapMillis())));
            }
            lines.add("");
        }
        if (results.size() > 1) {
            lines.add("Ratio of tokens/s, the first server over the second");
            for (Ratio ratio : ratios()) {
                lines.add(String.format(Locale.ROOT, "  %-22s%8.2fx", ratio.workload(), ratio.value())
                        + ratio.paired()
                                .map(paired -> String.format(
                                        Locale.ROOT, "   round by round %.3f +/- %.3f", paired.mean(), paired.margin()))
                                .orElse(""));
            }
            lines.add("");
        }
        kvTransfer.ifPresent(moved -> lines.add(moved.line()));
        return String.join("\n", lines).stripTrailing();
    }

    String json() {
        ObjectNode report = JsonNodeFactory.instance.objectNode().put("seed", seed);
        ArrayNode servers = report.putArray("servers");
        for (Throughput.Result result : results) {
            ArrayNode workloads = servers.addObject()
                    .put("url", result.server().endpoint().url())
                    .put("model", result.server().model())
                    .putArray("workloads");
            result.measurements().forEach(measurement -> describe(measurement, workloads.addObject()));
        }
        if (results.size() > 1) {
            ObjectNode ratios = report.putObject("ratios");
            ratios().forEach(ratio -> ratios.put(ratio.workload(), ratio.value()));
        }
        kvTransfer.ifPresent(moved -> moved.addTo(report));
        return report.toPrettyString();
    }

    private record Ratio(String workload, double value, Optional<PairedRatio> paired) {}

    private List<Ratio> ratios() {
        List<Measurement> target = results.getFirst().measurements();
        List<Measurement> other = results.getLast().measurements();
        List<Ratio> ratios = new ArrayList<>();
        for (int index = 0; index < target.size(); index++) {
            double value = target.get(index).tokensPerSecond().median()
                    / other.get(index).tokensPerSecond().median();
            ratios.add(new Ratio(
                    target.get(index).workload().name(),
                    value,
                    PairedRatio.of(
                            target.get(index).ratesInOrder(), other.get(index).ratesInOrder())));
        }
        return ratios;
    }

    private static void describe(Measurement measurement, ObjectNode json) {
        Workload workload = measurement.workload();
        json.put("name", workload.name())
                .put("streams", workload.streams())
                .put("prompt_tokens", workload.promptTokens())
                .put("output_tokens", workload.outputTokens())
                .put("tokens_per_second", measurement.tokensPerSecond().median());
        measurement.ratesInOrder().forEach(json.putArray("tokens_per_second_by_round")::add);
        describe(measurement.firstTokenMillis(), json, "first_token_ms");
        describe(measurement.gapMillis(), json, "token_gap_ms");
    }

    private static void describe(Distribution samples, ObjectNode json, String field) {
        if (!samples.isEmpty()) {
            ObjectNode percentiles = json.putObject(field);
            PERCENTILES.forEach(percent -> percentiles.put("p" + percent, samples.percentile(percent)));
        }
    }

    private static String row(String name, String rate, String range, String firstToken, String gap) {
        return String.format(Locale.ROOT, "  %-22s%9s  %14s  %21s  %21s", name, rate, range, firstToken, gap);
    }

    private static String percentiles(Distribution samples) {
        return samples.isEmpty()
                ? "-"
                : PERCENTILES.stream()
                        .map(percent -> number(samples.percentile(percent)))
                        .collect(Collectors.joining(" / "));
    }

    private static String number(double value) {
        return String.format(Locale.ROOT, value < 1000 ? "%.1f" : "%.0f", value);
    }
}
