package dev.headgate.cli.explain;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Lays an explanation out for a terminal. */
final class ExplanationText {
    private static final int BAR_WIDTH = 24;

    private ExplanationText() {}

    static String of(JsonNode explanation) {
        List<String> lines = new ArrayList<>();
        lines.add(explanation.path("cause").asText()
                + (explanation.path("ongoing").asBoolean() ? " (ongoing)" : ""));
        lines.add(explanation.path("summary").asText());
        section(lines, "Timeline", timeline(explanation.path("timeline")));
        section(lines, "Evidence", bullets(explanation.path("evidence")));
        section(lines, "Advice", bullets(explanation.path("advice")));
        // Part of it quotes other machines, which must not be able to steer the terminal.
        return lines.stream()
                .map(line -> line.replaceAll("\\p{Cc}", " ").stripTrailing())
                .collect(joining(System.lineSeparator()));
    }

    private static void section(List<String> lines, String title, List<String> body) {
        if (!body.isEmpty()) {
            lines.addAll(List.of("", title));
            lines.addAll(body);
        }
    }

    private static List<String> bullets(JsonNode items) {
        return items.valueStream().map(item -> "  - " + item.asText()).toList();
    }

    private static List<String> timeline(JsonNode stages) {
        double total = stages.valueStream()
                .mapToDouble(stage -> stage.path("duration_ms").asDouble())
                .sum();
        return stages.valueStream()
                .map(stage -> {
                    double millis = stage.path("duration_ms").asDouble();
                    return String.format(
                            Locale.ROOT,
                            "  %-13s%,11.1f ms  %-24s  %s %s",
                            stage.path("stage").asText(),
                            millis,
                            "#".repeat(Math.clamp(Math.round(BAR_WIDTH * millis / total), 0, BAR_WIDTH)),
                            stage.path("worker").asText(""),
                            stage.hasNonNull("fault") ? "(failed)" : "");
                })
                .toList();
    }
}
