package dev.headgate.router.api.http;

import com.fasterxml.jackson.databind.JsonNode;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A value in a request and the path that names it. Readers never coerce: they return a value of the right type and
 * range, or throw an {@link ApiError} that names the path. A null counts as absent.
 */
public record Field(String path, JsonNode value) {
    private static final int MAX_QUOTED_CHARS = 80;
    private static final double EXACT_DOUBLES = 0x1p53;

    public static Field root(JsonNode object) {
        return new Field("", object);
    }

    public Field get(String key) {
        if (isPresent() && !value.isObject()) {
            throw wrongType("an object");
        }
        return new Field(path.isEmpty() ? key : path + "." + key, value.path(key));
    }

    public Field get(int index) {
        return new Field(path + "[" + index + "]", value.path(index));
    }

    public boolean isPresent() {
        return !value.isMissingNode() && !value.isNull();
    }

    public boolean flag() {
        if (isPresent() && !value.isBoolean()) {
            throw wrongType("true or false");
        }
        return value.booleanValue();
    }

    public String text() {
        if (!value.isTextual()) {
            throw wrongType("a string");
        }
        String text = value.textValue();
        if (text.codePoints().anyMatch(c -> Character.getType(c) == Character.SURROGATE)) {
            throw invalid("must be valid Unicode, but holds half of a surrogate pair");
        }
        return text;
    }

    public @Nullable String textOrNull() {
        return isPresent() ? text() : null;
    }

    public long integer(long min, long max, long fallback) {
        return isPresent() ? integer(min, max) : fallback;
    }

    private long integer(long min, long max) {
        if (!isWhole(value)) {
            throw wrongType("an integer");
        }
        if (!value.canConvertToLong() || value.longValue() < min || value.longValue() > max) {
            throw invalid("must be from " + min + " to " + max);
        }
        return value.longValue();
    }

    /** Many languages write 4 as 4.0. One that is too large for that to be exact may have been rounded. */
    private static boolean isWhole(JsonNode number) {
        return number.isIntegralNumber()
                || (number.canConvertToExactIntegral() && Math.abs(number.doubleValue()) < EXACT_DOUBLES);
    }

    /** The range is checked before narrowing, so nothing rounds or overflows its way in. */
    public float number(double min, double max, float fallback) {
        if (!isPresent()) {
            return fallback;
        }
        if (!value.isNumber()) {
            throw wrongType("a number");
        }
        double number = value.doubleValue();
        if (number < min || number > max) {
            throw invalid("must be from " + plain(min) + " to " + plain(max));
        }
        return (float) number;
    }

    public Field object() {
        if (!value.isObject()) {
            throw wrongType("an object");
        }
        return this;
    }

    public boolean flag(boolean fallback) {
        return isPresent() ? flag() : fallback;
    }

    /** Maps, lists, strings, numbers, booleans and null, as a chat template takes them. */
    @Nullable
    public Object data(UnaryOperator<String> eachString) {
        return data(value, eachString);
    }

    private @Nullable Object data(JsonNode node, UnaryOperator<String> eachString) {
        if (node.isObject()) {
            Map<String, @Nullable Object> map = new LinkedHashMap<>();
            node.forEachEntry((key, inner) -> map.put(eachString.apply(key), data(inner, eachString)));
            return map;
        }
        if (node.isArray()) {
            List<@Nullable Object> list = new ArrayList<>();
            node.forEach(inner -> list.add(data(inner, eachString)));
            return list;
        }
        if (node.isNumber()) {
            return node.isIntegralNumber() && node.canConvertToLong()
                    ? (Object) node.longValue()
                    : (Object) node.doubleValue();
        }
        return node.isTextual()
                ? eachString.apply(new Field(path, node).text())
                : node.isBoolean() ? node.booleanValue() : null;
    }

    public List<Field> list(int maxSize) {
        if (!value.isArray()) {
            throw wrongType("a list");
        }
        if (value.size() > maxSize) {
            throw invalid("must have at most " + maxSize + " entries");
        }
        return IntStream.range(0, value.size()).mapToObj(this::get).toList();
    }

    /** Errors name the list, and its entry only in the message: a long prompt should not build a path per id. */
    public int[] tokenIds(int vocabSize) {
        if (!value.isArray()) {
            throw wrongType("a list of token ids");
        }
        int[] ids = new int[value.size()];
        for (int i = 0; i < ids.length; i++) {
            JsonNode id = value.get(i);
            if (!isWhole(id) || !id.canConvertToInt() || id.intValue() < 0 || id.intValue() >= vocabSize) {
                throw invalid("must hold token ids from 0 to %d, and entry %d is not one".formatted(vocabSize - 1, i));
            }
            ids[i] = id.intValue();
        }
        return ids;
    }

    public ApiError wrongType(String expected) {
        return isPresent()
                ? error("invalid_type", "must be " + expected)
                : error("missing_required_parameter", "is required, and must be " + expected);
    }

    public ApiError invalid(String predicate) {
        return error("invalid_value", predicate);
    }

    public ApiError unsupported(String advice) {
        return error("unsupported_parameter", "asks for something this server does not support; " + advice);
    }

    public ApiError error(String code, String predicate) {
        return ApiError.badRequest(code, path, "'" + path + "' " + predicate + ".");
    }

    /** Makes a client's text fit to be quoted in an error. */
    public static String shorten(String text) {
        return shorten(text, MAX_QUOTED_CHARS);
    }

    public static String shorten(String text, int maxChars) {
        return text.codePointCount(0, text.length()) <= maxChars
                ? text
                : text.substring(0, text.offsetByCodePoints(0, maxChars)) + "...";
    }

    private static String plain(double number) {
        return BigDecimal.valueOf(number).stripTrailingZeros().toPlainString();
    }
}
