package dev.headgate.router.workers.engine;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headgate.router.relay.Answer;
import java.util.DoubleSummaryStatistics;
import java.util.List;

/** The samples of a Prometheus page. */
public final class Samples {
    private final List<String> lines;

    public Samples(Answer page) {
        this.lines = page.isOk() ? new String(page.body(), UTF_8).lines().toList() : List.of();
    }

    /** Over all the labels of one name. */
    public DoubleSummaryStatistics of(String name) {
        return lines.stream()
                .filter(line -> line.startsWith(name + "{") || line.startsWith(name + " "))
                .map(line -> line.substring(line.lastIndexOf(' ') + 1))
                .filter(value -> value.matches("[0-9]+(\\.[0-9]+)?([eE][-+]?[0-9]{1,2})?"))
                .mapToDouble(Double::parseDouble)
                .summaryStatistics();
    }

    public double sum(String name) {
        return of(name).getSum();
    }
}
