package dev.headgate.cli.bench.overload;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.cli.bench.BenchException;
import dev.headgate.cli.bench.Distribution;
import dev.headgate.cli.bench.Endpoint;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** An experiment's result for programs, and the parts of it that a later command reads back. */
final class ResultFile {
    private static final List<Integer> PERCENTILES = List.of(50, 90, 95, 99, 100);
    private static final int MAX_BYTES = 4 << 20;

    private ResultFile() {}

    static ObjectNode json(ExperimentResult findings) {
        Traffic traffic = findings.traffic();
        ObjectNode json = JsonNodeFactory.instance
                .objectNode()
                .put("label", findings.label())
                .put("url", findings.server().endpoint().url())
                .put("model", findings.server().model())
                .put("time_scale", traffic.timeScale())
                .put("patience_seconds", Seconds.of(traffic.patience()))
                .put("duration_seconds", Seconds.of(traffic.duration()))
                .put("retry", findings.behaviour().retry())
                .put("send_deadline", findings.behaviour().sendDeadline())
                .put("abort_share", traffic.abortShare())
                .put("second_key_load", traffic.secondKeyLoad());
        findings.seeds().forEach(json.putArray("seeds")::add);
        ObjectNode cost = json.putObject("prefill_cost")
                .put("seconds_at_1000_tokens", findings.cost().secondsAt1000Tokens())
                .put("exponent", findings.cost().exponent());
        ArrayNode samples = cost.putArray("samples");
        findings.samples()
                .forEach(sample ->
                        samples.addObject().put("tokens", sample.tokens()).put("seconds", sample.seconds()));
        findings.idleProbes().forEach(cost.putArray("idle_probe_ratios")::add);
        ArrayNode loads = json.putArray("loads");
        findings.loads().forEach(load -> describe(load, loads.addObject()));
        findings.kvTransfer().ifPresent(kvTransfer -> kvTransfer.addTo(json));
        return json;
    }

    static PrefillCost readCost(Path file) {
        JsonNode cost = read(file).path("prefill_cost");
        double seconds = cost.path("seconds_at_1000_tokens").asDouble();
        double exponent = cost.path("exponent").asDouble();
        if (!(seconds > 0 && seconds < 1e6 && exponent >= PrefillCost.MIN_EXPONENT && exponent < 10)) {
            throw new BenchException(file + " has no usable prefill_cost");
        }
        return new PrefillCost(seconds, exponent);
    }

    static List<Plot.Point> readPoints(List<Path> files) {
        return files.stream()
                .flatMap(file -> points(read(file), file.toString()).stream())
                .toList();
    }

    /** One for each sustained load; the incident has no place on an axis of load. */
    static List<Plot.Point> points(JsonNode result, String source) {
        if (!result.path("label").isTextual() || !result.path("loads").isArray()) {
            throw new BenchException(source + " is not a result of bench overload");
        }
        List<Plot.Point> points = new ArrayList<>();
        for (JsonNode load : result.path("loads")) {
            if (load.hasNonNull("multiple")) {
                double offered = load.path("multiple").asDouble()
                        + result.path("second_key_load").asDouble();
                double goodput = load.path("goodput").asDouble(-1);
                if (!(offered >= 0.01 && offered <= 2000 && goodput >= 0 && goodput <= 2000)) {
                    throw new BenchException(source + " has a load without a usable multiple and goodput");
                }
                points.add(new Plot.Point(result.path("label").asText(), offered, goodput));
            }
        }
        return points;
    }

    private static JsonNode read(Path file) {
        try (InputStream in = Files.newInputStream(file)) {
            return Endpoint.parse(new String(in.readNBytes(MAX_BYTES), UTF_8));
        } catch (IOException e) {
            throw new BenchException(
                    "cannot read " + file
                            + (e instanceof NoSuchFileException ? ": no such file" : ": " + e.getMessage()),
                    e);
        }
    }

    private static void describe(LoadResult load, ObjectNode json) {
        json.put("name", load.load().name());
        if (load.load() instanceof Load.Sustained(double multiple)) {
            json.put("multiple", multiple);
        }
        json.put("seconds", load.seconds()).put("goodput", load.goodput());
        load.goodputBySeed().forEach(json.putArray("goodput_by_seed")::add);
        json.put("wasted_prefill_seconds", load.wastedPrefillSeconds());
        load.routerWastedTokens().ifPresent(tokens -> json.put("router_wasted_tokens", tokens));
        json.put("cache_hits", load.cacheHits());
        load.refusals().forEach(json.putObject("refusal_reasons")::put);
        load.errors().forEach(json.putObject("error_messages")::put);
        load.groups().forEach((group, figures) -> describe(figures, json.putObject(group.field)));
    }

    private static void describe(GroupStats figures, ObjectNode json) {
        json.put("offered", figures.offered())
                .put("served", figures.served())
                .put("refused", figures.refused())
                .put("timed_out", figures.timedOut())
                .put("hung_up", figures.aborted())
                .put("errors", figures.errors())
                .put("attempts", figures.attempts())
                .put("goodput", figures.goodput());
        putShare(json, "served_share", figures.servedShare());
        putShare(json, "refusals_within_50_ms", figures.promptRefusalShare());
        putShare(json, "shortest_quarter_admitted", figures.shortestQuarterAdmitted());
        putShare(json, "longest_quarter_admitted", figures.longestQuarterAdmitted());
        putPercentiles(json, "first_token_seconds", figures.firstTokenSeconds());
        putPercentiles(json, "refusal_ms", figures.refusalMillis());
    }

    private static void putShare(ObjectNode json, String field, double share) {
        if (!Double.isNaN(share)) {
            json.put(field, share);
        }
    }

    private static void putPercentiles(ObjectNode json, String field, Distribution samples) {
        if (!samples.isEmpty()) {
            ObjectNode percentiles = json.putObject(field);
            PERCENTILES.forEach(percent -> percentiles.put("p" + percent, samples.percentile(percent)));
        }
    }
}
