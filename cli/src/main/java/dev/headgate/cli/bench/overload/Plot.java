package dev.headgate.cli.bench.overload;

import static dev.headgate.cli.bench.Numbers.fixed;

import dev.headgate.cli.bench.BenchException;
import dev.headgate.cli.bench.Numbers;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Goodput against offered load, as SVG. It has no background and only mid-tones, so it reads on a light page and on a
 * dark one without knowing which it is on.
 */
final class Plot {
    private static final List<String> COLOURS =
            List.of("#2f81f7", "#e0662b", "#2da44e", "#a371f7", "#db61a2", "#b08800");

    /** Paths around the origin, for readers who cannot tell the colours apart. */
    private static final List<String> MARKERS = List.of(
            "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
            "M-4-4h8v8h-8z",
            "M0-6l5.5 10h-11z",
            "M0-6l6 6-6 6-6-6z",
            "M0 6l5.5-10h-11z",
            "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z");

    private static final String INK = "#737d89";
    private static final String DASHED =
            "fill=\"none\" stroke=\"" + INK + "\" stroke-width=\"1.5\" stroke-dasharray=\"5 5\"";
    private static final String IDEAL = "Ideal";
    private static final int WIDTH = 720;
    private static final int LEFT = 72;
    private static final int RIGHT = 664;
    private static final int PLOT_HEIGHT = 280;
    private static final int INSET = 16;
    private static final int LINE_HEIGHT = 22;
    private static final int MAX_LABEL_CHARS = 60;

    /** @param load a multiple of capacity */
    record Point(String label, double load, double goodput) {}

    private final Map<String, NavigableMap<Double, Double>> series = new LinkedHashMap<>();
    private final NavigableSet<Double> loads = new TreeSet<>(Set.of(1.0));
    private final StringBuilder svg = new StringBuilder();
    private final double gridStep;
    private final int gridLines;
    private int top;

    private Plot(List<Point> points) {
        for (Point point : points) {
            series.computeIfAbsent(point.label(), _ -> new TreeMap<>()).putIfAbsent(point.load(), point.goodput());
            loads.add(point.load());
        }
        // A little over 100% is noise in the idle cost, and fits in the margin.
        double highest = points.stream().mapToDouble(Point::goodput).max().orElse(0) / 1.04;
        gridStep = 0.25 * Math.max(1, Math.ceil(highest / 1.5));
        gridLines = (int) Math.ceil(Math.max(1, highest) / gridStep);
    }

    /** Points with one label make one series. Of two at the same load, the first counts. */
    static String svg(List<Point> points) {
        if (points.isEmpty()) {
            throw new BenchException("the plot needs a sustained load, such as --load 0.5,1,3,10");
        }
        checkSeriesLimit(points.stream().map(Point::label));
        return new Plot(points).draw();
    }

    static void checkSeriesLimit(Stream<String> labels) {
        if (labels.distinct().count() > COLOURS.size()) {
            throw new BenchException("a plot can show at most " + COLOURS.size() + " labels");
        }
    }

    private String draw() {
        top = legend() + 28;
        axes();
        ideal();
        List<NavigableMap<Double, Double>> lines = List.copyOf(series.values());
        for (int index = lines.size() - 1; index >= 0; index--) {
            line(index, lines.get(index));
        }
        lastValues(lines);
        return """
                <svg xmlns="http://www.w3.org/2000/svg" width="%1$s" height="%2$s" viewBox="0 0 %1$s %2$s" role="img" \
                font-family="system-ui, 'Segoe UI', Helvetica, Arial, 'DejaVu Sans', sans-serif" font-size="14" fill="%3$s">
                <title>Goodput against offered load</title>
                %4$s</svg>""".formatted(WIDTH, top + PLOT_HEIGHT + 58, INK, svg);
    }

    /** Returns the height of its last row. */
    private int legend() {
        List<String> labels = Stream.concat(series.keySet().stream(), Stream.of(IDEAL))
                .map(Plot::shorten)
                .toList();
        int x = LEFT;
        int y = 16;
        for (int index = 0; index < labels.size(); index++) {
            int width = 56 + 8 * labels.get(index).length();
            if (x > LEFT && x + width > WIDTH) {
                x = LEFT;
                y += LINE_HEIGHT;
            }
            String sample = "M" + x + " " + y + "h26";
            if (index < series.size()) {
                path(sample, stroke(index));
                marker(index, x + 13, y);
            } else {
                path(sample, DASHED);
            }
            text(x + 34, y + 5, "", labels.get(index));
            x += width;
        }
        return y;
    }

    private void axes() {
        int bottom = top + PLOT_HEIGHT;
        for (int line = 0; line <= gridLines; line++) {
            double y = y(line * gridStep);
            path(
                    "M" + at(LEFT, y) + "H" + RIGHT,
                    "stroke=\"" + INK + "\" stroke-opacity=\"" + (line == 0 ? "1" : "0.25") + "\"");
            text(LEFT - 8, y + 5, "text-anchor=\"end\"", wholePercent(line * gridStep));
        }
        double lastTick = Double.NEGATIVE_INFINITY;
        for (double load : loads) {
            if (x(load) - lastTick >= 40) {
                lastTick = x(load);
                path("M" + at(lastTick, bottom) + "v5", "stroke=\"" + INK + "\"");
                text(
                        lastTick,
                        bottom + 22,
                        "text-anchor=\"middle\"",
                        Numbers.plain(Math.round(load * 100) / 100.0) + "×");
            }
        }
        text(
                (LEFT + RIGHT) / 2.0,
                bottom + 48,
                "text-anchor=\"middle\"",
                "Offered load, as a multiple of prefill capacity");
        text(-(top + bottom) / 2.0, 16, "text-anchor=\"middle\" transform=\"rotate(-90)\"", "Goodput");
    }

    /** All that is offered, up to capacity. That is a curve on the logarithmic axis. */
    private void ideal() {
        int steps = 16;
        StringJoiner curve = new StringJoiner("L", "M", "H" + (RIGHT - INSET));
        for (int step = 0; step <= steps; step++) {
            double load = Math.pow(loads.first(), 1 - (double) step / steps);
            curve.add(at(x(load), y(load)));
        }
        path(curve.toString(), DASHED);
    }

    private void line(int index, NavigableMap<Double, Double> goodputs) {
        StringJoiner line = new StringJoiner("L", "M", "");
        goodputs.forEach((load, goodput) -> line.add(at(x(load), y(goodput))));
        path(line.toString(), stroke(index));
        goodputs.forEach((load, goodput) -> marker(index, x(load), y(goodput)));
    }

    /** Beside the end of each line, moved up where they would overlap. */
    private void lastValues(List<NavigableMap<Double, Double>> lines) {
        List<Integer> lowestFirst = IntStream.range(0, lines.size())
                .boxed()
                .sorted(Comparator.comparing(
                        index -> lines.get(index).lastEntry().getValue()))
                .toList();
        double below = Double.POSITIVE_INFINITY;
        for (int index : lowestFirst) {
            Map.Entry<Double, Double> last = lines.get(index).lastEntry();
            below = Math.min(y(last.getValue()) + 5, below - 16);
            text(
                    x(last.getKey()) + INSET + 4,
                    below,
                    "font-weight=\"600\" fill=\"" + COLOURS.get(index) + "\"",
                    wholePercent(last.getValue()));
        }
    }

    private double x(double load) {
        double span = Math.log(loads.last() / loads.first());
        double place = span == 0 ? 0.5 : Math.log(load / loads.first()) / span;
        return LEFT + INSET + place * (RIGHT - LEFT - 2 * INSET);
    }

    private double y(double goodput) {
        return top + PLOT_HEIGHT * (1 - goodput / (gridLines * gridStep));
    }

    private void marker(int index, double x, double y) {
        path(MARKERS.get(index), "fill=\"" + COLOURS.get(index) + "\" transform=\"translate(" + at(x, y) + ")\"");
    }

    private void path(String outline, String attributes) {
        svg.append("<path d=\"%s\" %s/>\n".formatted(outline, attributes));
    }

    private void text(double x, double y, String attributes, String text) {
        svg.append(
                "<text x=\"%s\" y=\"%s\" %s>%s</text>\n".formatted(fixed(x, 1), fixed(y, 1), attributes, escape(text)));
    }

    private static String stroke(int index) {
        return "fill=\"none\" stroke=\"" + COLOURS.get(index) + "\" stroke-width=\"2.5\" stroke-linejoin=\"round\"";
    }

    private static String at(double x, double y) {
        return fixed(x, 1) + " " + fixed(y, 1);
    }

    private static String wholePercent(double share) {
        return Math.round(100 * share) + "%";
    }

    private static String shorten(String label) {
        return label.length() <= MAX_LABEL_CHARS ? label : label.substring(0, MAX_LABEL_CHARS - 1) + "…";
    }

    /** XML has no way to write control characters, lone surrogates or U+FFFE and U+FFFF. */
    private static String escape(String text) {
        return text.replaceAll("[\\p{Cc}\\p{Cs}\\x{FFFE}\\x{FFFF}]", " ")
                .replace("&", "&amp;")
                .replace("<", "&lt;")
                .replace(">", "&gt;");
    }
}
