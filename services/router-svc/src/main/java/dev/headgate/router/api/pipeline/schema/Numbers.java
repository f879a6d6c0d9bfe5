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

    /** Whole numbers may be longer where a bound says so, as those of 64 bits do. */
    private static final int MOST_WHOLE_DIGITS = 21;

    /** A step that takes more states than this is allowed only its multiples that are nearest to zero. */
    private static final int MOST_STATES = 3000;

    private static final BigInteger NEAREST_MULTIPLES = BigInteger.valueOf(1000);

    /** One end of a range. */
    record Bound(BigDecimal value, boolean exclusive) {}

    /** @param multipleOf null for any number in the range */
    record Rules(
            List<Bound> lows, List<Bound> highs, @Nullable BigDecimal multipleOf) {
        boolean allows(BigDecimal value) {
            return lows.stream().allMatch(low -> value.compareTo(low.value()) >= (low.exclusive() ? 1 : 0))
                    && highs.stream().allMatch(high -> high.value().compareTo(value) >= (high.exclusive() ? 1 : 0))
                    && (multipleOf == null || value.remainder(multipleOf).signum() == 0);
        }

        Stream<BigDecimal> ends() {
            return Stream.concat(lows.stream(), highs.stream()).map(Bound::value);
        }
    }

    /**
     * What decides the digits that are left. A bound is empty once those so far have put it out of reach.
     *
     * @param missing what they must come to, give or take whole steps
     */
    private record Progress(int left, String low, String high, BigInteger missing) {}

    private final GrammarBuilder grammar;
    private final int scale;
    private final BigInteger step;
    private final Map<Progress, Integer> rests = new HashMap<>();

    private Numbers(GrammarBuilder grammar, int scale, BigInteger step) {
        this.grammar = grammar;
        this.scale = scale;
        this.step = step;
    }

    static int between(GrammarBuilder grammar, Rules rules, boolean whole) {
        BigDecimal multipleOf = rules.multipleOf();
        int wanted = multipleOf != null
                ? scaleOf(multipleOf)
                : rules.ends().mapToInt(end -> scaleOf(end) + 1).reduce(FRACTION_DIGITS, Math::max);
        int finest = whole ? 0 : Math.min(wanted, MOST_SCALE);
        int wholeDigits = rules.ends()
                .mapToInt(end -> end.precision() - end.scale() + 1)
                .filter(digits -> digits <= MOST_WHOLE_DIGITS)
                .reduce(MOST_DIGITS, Math::max);
        IntStream.Builder positive = IntStream.builder();
        IntStream.Builder negative = IntStream.builder();
        // A number that is too long for the finest scale has one digit less after its point for each more before it.
        for (int scale = finest; scale >= 0; scale--) {
            BigInteger smallest = scale == finest ? BigInteger.ZERO : BigInteger.TEN.pow(MOST_DIGITS - 1);
            BigInteger high =
                    BigInteger.TEN.pow(scale == 0 ? wholeDigits : MOST_DIGITS).subtract(BigInteger.ONE);
            BigInteger low = high.negate();
            for (Bound bound : rules.lows()) {
                low = low.max(least(bound.value(), bound.exclusive(), scale));
            }
            for (Bound bound : rules.highs()) {
                high = high.min(
                        least(bound.value().negate(), bound.exclusive(), scale).negate());
            }
            var numbers = new Numbers(grammar, scale, multipleOf == null ? BigInteger.ONE : stepOf(multipleOf, scale));
            positive.add(numbers.unsigned(low.max(smallest), high));
            negative.add(numbers.unsigned(high.negate().max(smallest).max(BigInteger.ONE), low.negate()));
        }
        return grammar.choice(
                grammar.choice(positive.build()),
                grammar.sequence(grammar.text("-"), grammar.choice(negative.build())));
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
    private static BigInteger stepOf(BigDecimal multipleOf, int scale) {
        BigDecimal units = multipleOf.movePointRight(scale);
        int extra = scaleOf(units);
        BigInteger numerator = units.movePointRight(extra).toBigIntegerExact();
        return numerator.divide(numerator.gcd(BigInteger.TEN.pow(extra)));
    }

    private int unsigned(BigInteger low, BigInteger limit) {
        if (low.compareTo(limit) > 0) {
            return grammar.nothing();
        }
        BigInteger high = states(limit) <= MOST_STATES ? limit : limit.min(low.add(step.multiply(NEAREST_MULTIPLES)));
        IntStream.Builder options = IntStream.builder();
        for (int length = scale + 1;
                length <= Math.max(scale + 1, high.toString().length());
                length++) {
            BigInteger from = length == scale + 1 ? low : low.max(BigInteger.TEN.pow(length - 1));
            BigInteger to = high.min(BigInteger.TEN.pow(length).subtract(BigInteger.ONE));
            if (from.compareTo(to) <= 0) {
                options.add(rest(length, padded(from, length), padded(to, length), BigInteger.ZERO));
            }
        }
        return grammar.choice(options.build());
    }

    /** Each place has a state for each remainder that the digits before it can leave and those after it can make up. */
    private double states(BigInteger high) {
        return Stream.iterate(BigInteger.ONE, place -> place.compareTo(high) <= 0, BigInteger.TEN::multiply)
                .mapToDouble(place -> step.divide(step.gcd(place))
                        .min(place)
                        .min(high.divide(place))
                        .doubleValue())
                .sum();
    }

    private static String padded(BigInteger value, int length) {
        return "0".repeat(length - value.toString().length()) + value;
    }

    /** @param low the digits that the rest must not go below, as {@code high} are those that it must not pass */
    private int rest(int left, String low, String high, BigInteger missing) {
        if (missing.compareTo(BigInteger.TEN.pow(left)) >= 0) {
            return grammar.nothing();
        }
        boolean free = low.chars().allMatch(digit -> digit == '0');
        var progress =
                new Progress(left, free ? "" : low, high.chars().allMatch(digit -> digit == '9') ? "" : high, missing);
        Integer known = rests.get(progress);
        if (known != null) {
            return known;
        }
        IntStream.Builder options = IntStream.builder();
        if (left <= scale && free && missing.signum() == 0) {
            options.add(grammar.sequence());
        }
        for (char digit = low.isEmpty() ? '0' : low.charAt(0);
                left > 0 && digit <= (high.isEmpty() ? '9' : high.charAt(0));
                digit++) {
            BigInteger worth = BigInteger.TEN.pow(left - 1).multiply(BigInteger.valueOf(digit - (long) '0'));
            int after = rest(
                    left - 1,
                    tail(low, digit),
                    tail(high, digit),
                    missing.subtract(worth).mod(step));
            if (after != grammar.nothing()) {
                options.add(grammar.sequence(grammar.text((left == scale ? "." : "") + digit), after));
            }
        }
        int node = grammar.choice(options.build());
        rests.put(progress, node);
        return node;
    }

    private static String tail(String bound, char digit) {
        return !bound.isEmpty() && bound.charAt(0) == digit ? bound.substring(1) : "";
    }
}
