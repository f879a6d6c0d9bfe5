package dev.headgate.launch;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Sizes and durations as people write them. Bad text throws an IllegalArgumentException that says what fits. */
public final class Units {
    private static final Pattern QUANTITY = Pattern.compile("(\\d{1,19}(?:\\.\\d{1,9})?) ?([a-z]*)");

    // A lone K, M or G is left out: tools disagree on whether it counts in 1000s or 1024s.
    private static final Map<String, Long> BYTES = Map.of(
            "", 1L,
            "b", 1L,
            "kb", 1_000L,
            "mb", 1_000_000L,
            "gb", 1_000_000_000L,
            "tb", 1_000_000_000_000L,
            "kib", 1L << 10,
            "mib", 1L << 20,
            "gib", 1L << 30,
            "tib", 1L << 40);

    private static final Map<String, Long> NANOSECONDS = Map.of(
            "ms", 1_000_000L,
            "", 1_000_000_000L,
            "s", 1_000_000_000L,
            "m", 60_000_000_000L,
            "h", 3_600_000_000_000L);

    private static final Pattern COUNT = Pattern.compile("(\\d{1,10}(?:\\.\\d{1,9})?)(k|K|Ki|m|M|Mi)");

    /** As in vLLM and SGLang, which differ on a lone M. */
    private static final Map<String, Long> COUNTS =
            Map.of("k", 1_000L, "K", 1L << 10, "Ki", 1L << 10, "m", 1_000_000L, "Mi", 1L << 20);

    private Units() {}

    /** Writes {@code 32k} as 32000 and {@code 32K} as 32768, and returns other text as it is. */
    static String expandCount(String text) {
        Matcher count = COUNT.matcher(text);
        if (!count.matches()) {
            return text;
        }
        Long unit = COUNTS.get(count.group(2));
        if (unit == null) {
            throw new IllegalArgumentException("M is ambiguous; write m for 1,000,000 or Mi for 1,048,576");
        }
        return new BigDecimal(count.group(1))
                .multiply(BigDecimal.valueOf(unit))
                .stripTrailingZeros()
                .toPlainString();
    }

    /** Reads {@code 32MiB}, {@code 1.5GB} or a bare number of bytes. */
    public static long parseBytes(String text) {
        return scale(text, BYTES, "expected a size such as 32MiB or 300GB");
    }

    /** Like {@link #parseBytes}, but a bare number is gigabytes, as in SGLang's flags. */
    static long parseGigabytes(String text) {
        return parseBytes(text.strip().matches("[\\d.]+") ? text.strip() + "GB" : text);
    }

    /** In the powers of 1000 that cache sizes are usually given in. */
    public static String formatBytes(long bytes) {
        if (bytes < 1_000_000) {
            return String.format(Locale.ROOT, "%,d bytes", bytes);
        }
        return bytes < 1_000_000_000
                ? String.format(Locale.ROOT, "%.1f MB", bytes / 1e6)
                : String.format(Locale.ROOT, "%,.2f GB", bytes / 1e9);
    }

    /** Reads {@code 500ms}, {@code 30s}, {@code 10m}, {@code 1h} or a bare number of seconds. */
    public static Duration parseDuration(String text) {
        return Duration.ofNanos(scale(text, NANOSECONDS, "expected a duration such as 500ms, 30s or 10m"));
    }

    private static long scale(String text, Map<String, Long> units, String expectation) {
        Matcher quantity = QUANTITY.matcher(text.strip().toLowerCase(Locale.ROOT));
        Long unit = quantity.matches() ? units.get(quantity.group(2)) : null;
        if (unit == null) {
            throw new IllegalArgumentException(expectation);
        }
        try {
            return new BigDecimal(quantity.group(1))
                    .multiply(BigDecimal.valueOf(unit))
                    .setScale(0, RoundingMode.DOWN)
                    .longValueExact();
        } catch (ArithmeticException e) {
            throw new IllegalArgumentException("too large; " + expectation, e);
        }
    }
}
