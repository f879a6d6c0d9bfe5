package dev.headgate.router.api.pipeline.schema;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The decimals in a range that are multiples of a step. They are counted in units of their last digit, digit by digit. */
final class Numbers {
    /** A double holds this many digits exactly, so clients read the number that was checked. */
    private static final int MOST_DIGITS = 15;

    private static final int FRACTION_DIGITS = 6;
    private static final int MOST_SCALE = 12;
    private static final BigInteger LARGEST = BigInteger.TEN.pow(MOST_DIGITS).subtract(BigInteger.ONE);
    private static final int MOST_STEP = 1000;

    /** One end of a range. */
    record Bound(BigDecimal value, boolean exclusive) {}

    /** What decides the digits that are left. A bound is empty once those so far have put it out of reach. */
    private record Progress(int left, String low, String high, int remainder) {}

    private final GrammarBuilder grammar;
    private final int scale;
    private final int step;
    private final Map<Progress, Integer> rests = new HashMap<>();

    private Numbers(GrammarBuilder grammar, int scale, int step) {
        this.grammar = grammar;
        this.scale = scale;
        this.step = step;
    }

    static int between(
            GrammarBuilder grammar,
            List<Bound> lows,
            List<Bound> highs,
            @Nullable BigDecimal multipleOf,
            boolean whole) {
        int scale = whole
                ? 0
                : multipleOf != null
                        ? scaleOf(multipleOf)
                        : Stream.concat(lows.stream(), highs.stream())
                                .mapToInt(bound -> scaleOf(bound.value()) + 1)
                                .reduce(FRACTION_DIGITS, Math::max);
        scale = Math.min(scale, MOST_SCALE);
        BigInteger low = LARGEST.negate();
        for (Bound bound : lows) {
            low = low.max(least(bound.value(), bound.exclusive(), scale));
        }
        BigInteger high = LARGEST;
        for (Bound bound : highs) {
            high = high.min(
                    least(bound.value().negate(), bound.exclusive(), scale).negate());
        }
        var numbers = new Numbers(grammar, scale, multipleOf == null ? 1 : stepOf(multipleOf, scale));
        return grammar.choice(
                numbers.unsigned(low.max(BigInteger.ZERO), high),
                grammar.sequence(
                        grammar.text("-"), numbers.unsigned(high.negate().max(BigInteger.ONE), low.negate())));
    }

    private static int scaleOf(BigDecimal value) {
        return Math.max(0, value.stripTrailingZeros().scale());
    }

    private static BigInteger least(BigDecimal bound, boolean exclusive, int scale) {
        BigDecimal units = bound.movePointRight(scale);
        return exclusive
                ? units.setScale(0, RoundingMode.FLOOR).toBigInteger().add(BigInteger.ONE)
                : units.setScale(0, RoundingMode.CEILING).toBigInteger();
    }

    /** The least whole number of units that is a multiple. */
    private static int stepOf(BigDecimal multipleOf, int scale) {
        BigDecimal units = multipleOf.movePointRight(scale);
        int extra = scaleOf(units);
        BigInteger numerator = units.movePointRight(extra).toBigIntegerExact();
        BigInteger step = numerator.divide(numerator.gcd(BigInteger.TEN.pow(extra)));
        if (step.compareTo(BigInteger.valueOf(MOST_STEP)) > 0) {
            throw SchemaException.unsupported(
                    "has a \"multipleOf\" of more than " + MOST_STEP + " times its last digit");
        }
        return step.intValueExact();
    }

    private int unsigned(BigInteger low, BigInteger high) {
        IntStream.Builder options = IntStream.builder();
        for (int length = scale + 1; length <= MOST_DIGITS; length++) {
            BigInteger from = length == scale + 1 ? low : low.max(BigInteger.TEN.pow(length - 1));
            BigInteger to = high.min(BigInteger.TEN.pow(length).subtract(BigInteger.ONE));
            if (from.compareTo(to) <= 0) {
                options.add(rest(length, padded(from, length), padded(to, length), 0));
            }
        }
        return grammar.choice(options.build());
    }

    private static String padded(BigInteger value, int length) {
        return "0".repeat(length - value.toString().length()) + value;
    }

    /** @param low the digits that the rest must not go below, as {@code high} are those that it must not pass */
    private int rest(int left, String low, String high, int remainder) {

        boolean free = low.chars().allMatch(digit -> digit == '0');

        var progress = new Progress(
                left, free ? "" : low, high.chars().allMatch(digit -> digit == '9') ? "" : high, remainder);
        Integer known = rests.get(progress);
        if (known != null) {
            return known;
        }
        IntStream.Builder options = IntStream.builder();
        if (left <= scale
                && free
                && BigInteger.TEN
                                .pow(left)
                                .multiply(BigInteger.valueOf(remainder))
                                .mod(BigInteger.valueOf(step))
                                .signum()
                        == 0) {
            options.add(grammar.sequence());
        }
        for (char digit = low.isEmpty() ? '0' : low.charAt(0);
                left > 0 && digit <= (high.isEmpty() ? '9' : high.charAt(0));
                digit++) {
            options.add(grammar.sequence(
                    grammar.text((left == scale ? "." : "") + digit),
                    rest(left - 1, tail(low, digit), tail(high, digit), (remainder * 10 + digit - '0') % step)));
        }
        int node = grammar.choice(options.build());
        rests.put(progress, node);
        return node;
    }

    private static String tail(String bound, char digit) {
        return !bound.isEmpty() && bound.charAt(0) == digit ? bound.substring(1) : "";
    }
}
