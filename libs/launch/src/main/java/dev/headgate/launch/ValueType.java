package dev.headgate.launch;

import static java.util.stream.Collectors.joining;

import java.math.BigDecimal;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * How the text of a setting becomes its value, whichever source the text came from.
 *
 * @param label stands for the value in {@code --help}
 * @param parser throws an IllegalArgumentException whose message says what was expected
 */
record ValueType<T>(String label, Shape shape, Function<String, T> parser) {
    enum Shape {
        SINGLE,
        /** The flag needs no value. */
        SWITCH,
        /** Repeated flags and YAML lists are joined with commas before they are parsed. */
        LIST,
        /** No message may quote the text. */
        SECRET,
        /** Repeated flags and YAML lists become lines, since a name may hold a comma. */
        NAMES,
        /** Like {@link #NAMES} and {@link #SECRET}. */
        SECRETS,
        /** A section of the config file. It holds keys, so there is no flag for it. */
        TENANTS;

        /** Whether the value is the first of several, which {@link Settings#all} gives. */
        boolean repeats() {
            return this == NAMES || this == SECRETS;
        }

        /** What joins the values of a flag that may be repeated. */
        Optional<String> separator() {
            return this == LIST ? Optional.of(",") : repeats() ? Optional.of("\n") : Optional.empty();
        }
    }

    static final int MAX_PORT = 65_535;

    private static final int MAX_SECRET_CHARS = 512;
    private static final double MIN_POSITIVE = 1e-3;
    private static final double MAX_POSITIVE = 1e9;
    private static final Duration MAX_DURATION = Duration.ofDays(7);

    ValueType<Optional<T>> optional() {
        return new ValueType<>(label, shape, text -> Optional.of(parser.apply(text)));
    }

    ValueType<T> repeating() {
        return new ValueType<>(label, holdsSecrets() ? Shape.SECRETS : Shape.NAMES, parser);
    }

    /** Also takes what other servers call this value. */
    ValueType<T> spelling(T value, String... others) {
        return new ValueType<>(label, shape, text -> isAmong(text, others) ? value : parser.apply(text));
    }

    /** Says what stands in for values that only other servers have. */
    ValueType<T> advising(String advice, String... foreign) {
        return new ValueType<>(label, shape, text -> {
            if (isAmong(text, foreign)) {
                throw new IllegalArgumentException(advice);
            }
            return parser.apply(text);
        });
    }

    private static boolean isAmong(String text, String... spellings) {
        return Arrays.stream(spellings)
                .anyMatch(spelling -> spelling.replace('_', '-').equalsIgnoreCase(text.replace('_', '-')));
    }

    boolean holdsSecrets() {
        return shape == Shape.SECRET || shape == Shape.SECRETS || shape == Shape.TENANTS;
    }

    static ValueType<String> text(String label) {
        return single(label, text -> text);
    }

    /** Text that may name a file. The shell expands {@code ~} in most flags, but nothing does in a config file. */
    static ValueType<String> location(String label) {
        return single(label, ValueType::expandHome);
    }

    static ValueType<Path> path(String label) {
        return single(label, text -> Path.of(expandHome(text)));
    }

    static ValueType<Integer> port() {
        return integer(1, MAX_PORT);
    }

    static ValueType<Integer> atLeast(int min) {
        return integer(min, Integer.MAX_VALUE);
    }

    /** A number of tokens, which may be written as {@code 32k}. */
    static ValueType<Integer> tokens(int min) {
        return single("N", text -> atLeast(min).parser().apply(Units.expandCount(text)));
    }

    static ValueType<Integer> integer(int min, int max) {
        return single("N", typed -> {
            // Python and YAML group digits with underscores, and a template may write a whole number with a point.
            String text = typed.replaceAll("(?<=\\d)_(?=\\d)|\\.0$", "");
            boolean whole = text.matches("[+-]?\\d{1,18}");
            long value = whole ? Long.parseLong(text) : Long.MIN_VALUE;
            if (value < min || value > max) {
                boolean topMatters = max < Integer.MAX_VALUE || value > max;
                throw new IllegalArgumentException("expected a whole number "
                        + (topMatters ? "from " + min + " to " + max : "of at least " + min));
            }
            return (int) value;
        });
    }

    static ValueType<Double> fraction() {
        return single("FRACTION", text -> {
            String expectation = "expected a number above 0 and at most 1, such as 0.8";
            try {
                double value = new BigDecimal(text).doubleValue();
                if (value <= 0 || value > 1) {
                    throw new IllegalArgumentException(expectation);
                }
                return value;
            } catch (NumberFormatException e) {
                throw new IllegalArgumentException(expectation, e);
            }
        });
    }

    static ValueType<Double> positive(String label) {
        return single(label, text -> {
            double value = text.matches("\\d+(\\.\\d+)?|\\.\\d+") ? Double.parseDouble(text) : 0;
            if (value < MIN_POSITIVE || value > MAX_POSITIVE) {
                throw new IllegalArgumentException("expected a number from 0.001 to 1000000000, such as 2.5");
            }
            return value;
        });
    }

    static ValueType<Duration> duration(Duration min) {
        return single("DURATION", text -> {
            Duration value = Units.parseDuration(text);
            if (value.compareTo(min) < 0 || value.compareTo(MAX_DURATION) > 0) {
                throw new IllegalArgumentException(
                        "expected a duration from " + min.toMillis() + "ms to " + MAX_DURATION.toHours() + "h");
            }
            return value;
        });
    }

    /** Text that can travel in an HTTP header unchanged. */
    static ValueType<String> secret(String label) {
        return new ValueType<>(label, Shape.SECRET, text -> {
            if (!text.matches("[!-~]{1," + MAX_SECRET_CHARS + "}")) {
                throw new IllegalArgumentException(
                        "expected 1 to " + MAX_SECRET_CHARS + " printable ASCII characters, without spaces");
            }
            if (text.matches("\\$\\{.*}")) {
                throw new IllegalArgumentException("expected the secret itself; variables are not expanded");
            }
            return text;
        });
    }

    static ValueType<Long> size() {
        return single("SIZE", text -> {
            long bytes = Units.parseBytes(text);
            if (bytes == 0) {
                throw new IllegalArgumentException("expected a size above zero");
            }
            return bytes;
        });
    }

    /** A bare number is gigabytes, and zero is allowed. */
    static ValueType<Long> cacheSize() {
        return single("SIZE", Units::parseGigabytes);
    }

    static <E extends Enum<E>> ValueType<E> choice(E[] choices) {
        String label = Arrays.stream(choices)
                .map(choice -> choice.toString().toLowerCase(Locale.ROOT))
                .collect(joining("|"));
        return single(
                label,
                text -> Arrays.stream(choices)
                        .filter(choice -> isAmong(text, choice.toString()))
                        .findFirst()
                        .orElseThrow(
                                () -> new IllegalArgumentException("expected one of " + label.replace("|", ", "))));
    }

    static ValueType<Boolean> onOff() {
        return new ValueType<>("true|false", Shape.SWITCH, text -> switch (text.toLowerCase(Locale.ROOT)) {
            case "true", "yes", "on", "1" -> true;
            case "false", "no", "off", "0" -> false;
            default -> throw new IllegalArgumentException("expected true or false");
        });
    }

    /** {@link Settings#workers} gives the rest of what was said about each. */
    static ValueType<List<URI>> workerUrls(Function<String, URI> urls, boolean takesBootstrapPort) {
        return new ValueType<>(
                "URL",
                Shape.LIST,
                text -> WorkerAddress.parseAll(text, urls, takesBootstrapPort).stream()
                        .map(WorkerAddress::url)
                        .toList());
    }

    /** In the order given. */
    static ValueType<Map<String, String>> pairs(String label, UnaryOperator<String> values) {
        return new ValueType<>(label, Shape.LIST, text -> {
            Map<String, String> pairs = new LinkedHashMap<>();
            for (String item : text.isBlank() ? new String[0] : text.split(",", -1)) {
                String[] pair = item.split("=", 2);
                if (pair.length < 2 || pair[0].isBlank() || pair[1].isBlank()) {
                    throw new IllegalArgumentException("expected " + label);
                }
                if (pairs.put(pair[0].strip(), values.apply(pair[1].strip())) != null) {
                    throw new IllegalArgumentException(pair[0].strip() + " is listed twice");
                }
            }
            return Collections.unmodifiableMap(pairs);
        });
    }

    static ValueType<List<String>> origins() {
        return new ValueType<>("ORIGIN", Shape.LIST, text -> {
            List<String> origins = Stream.of(text.split(","))
                    .map(origin -> origin.strip().replaceFirst("/$", ""))
                    .filter(origin -> !origin.isEmpty())
                    .toList();
            if (!origins.equals(List.of("*"))
                    && !origins.stream().allMatch(origin -> origin.matches("[a-z][a-z0-9+.-]*://[\\w.:\\[\\]-]+"))) {
                throw new IllegalArgumentException("expected * alone, or origins such as https://app.example.com");
            }
            return origins;
        });
    }

    /** One without a path gets OTLP's own. */
    static ValueType<URI> collectorUrl() {
        return single("URL", text -> {
            String expectation = "expected an OTLP/HTTP address such as http://127.0.0.1:4318";
            try {
                var url = new URI(text.contains("://") ? text : "http://" + text);
                if (!List.of("http", "https").contains(url.getScheme())
                        || url.getHost() == null
                        || url.getPort() > MAX_PORT) {
                    throw new IllegalArgumentException(expectation);
                }
                return url.getPath().length() <= 1 ? url.resolve("/v1/traces") : url;
            } catch (URISyntaxException e) {
                throw new IllegalArgumentException(expectation, e);
            }
        });
    }

    static ValueType<List<TenantConfig>> tenants() {
        return new ValueType<>("LIST", Shape.TENANTS, TenantsSection::parse);
    }

    static String expandHome(String text) {
        return text.startsWith("~/") ? System.getProperty("user.home") + text.substring(1) : text;
    }

    private static <T> ValueType<T> single(String label, Function<String, T> parser) {
        return new ValueType<>(label, Shape.SINGLE, parser);
    }
}
