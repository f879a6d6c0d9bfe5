package dev.headgate.router.api.pipeline.schema;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.message.Grammar;
import java.math.BigDecimal;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Reads the keywords of one plain schema, and throws the {@link SchemaException} for one that is malformed. */
final class Keywords {
    static final List<String> TYPES = List.of("object", "array", "string", "number", "integer", "boolean", "null");

    static final List<String> UNSUPPORTED = words("""
            not if then else dependentRequired dependentSchemas dependencies unevaluatedProperties unevaluatedItems
            contains minContains maxContains $dynamicRef $recursiveRef""");

    /** Those that speak of the parts of an object or an array. */
    static final List<String> OF_CONTAINERS = words("""
            properties required additionalProperties patternProperties propertyNames minProperties maxProperties
            items prefixItems additionalItems minItems maxItems uniqueItems""");

    private static final Set<String> CONSTRAINING = Stream.of(
                    UNSUPPORTED, OF_CONTAINERS, Alternatives.COMBINERS, words("""
                    type nullable enum const pattern format contentEncoding minLength maxLength
                    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"""))
            .flatMap(List::stream)
            .collect(Collectors.toUnmodifiableSet());

    private Keywords() {}

    /** Any other keyword is an annotation. */
    static boolean constrains(String keyword) {
        return CONSTRAINING.contains(keyword);
    }

    static List<String> types(JsonNode schema) {
        if (!schema.has("type")) {
            return schema.has("properties")
                    ? List.of("object")
                    : schema.has("items") || schema.has("prefixItems") ? List.of("array") : TYPES;
        }
        List<String> types =
                each(schema, "type").map(JsonNode::asText).distinct().toList();
        if (!TYPES.containsAll(types)) {
            throw SchemaException.invalid("has a \"type\" that is none of " + String.join(", ", TYPES));
        }
        return types;
    }

    static boolean listsValues(JsonNode schema) {
        return schema.has("enum") || schema.has("const");
    }

    /** What its {@code enum} and {@code const} both allow; none if it has neither. */
    static Stream<JsonNode> values(JsonNode schema) {
        if (!schema.has("const")) {
            return list(schema, "enum").valueStream();
        }
        Object only = identity(schema.get("const"));
        return Stream.of(schema.get("const"))
                .filter(_ -> !schema.has("enum")
                        || list(schema, "enum")
                                .valueStream()
                                .map(Keywords::identity)
                                .anyMatch(only::equals));
    }

    /** Equal for equal values, as 1 and 1.0 are. */
    static Object identity(JsonNode value) {
        if (value.isObject()) {
            Map<String, Object> members = new HashMap<>();
            value.forEachEntry((name, inner) -> members.put(name, identity(inner)));
            return members;
        }
        if (value.isArray()) {
            return value.valueStream().map(Keywords::identity).toList();
        }
        return isDecimal(value) ? value.decimalValue().stripTrailingZeros() : value;
    }

    static Strings.Rules stringRules(JsonNode schema) {
        Stream<String> encodings = texts(schema, "contentEncoding").filter(name -> name.startsWith("base64"));
        return new Strings.Rules(
                texts(schema, "pattern").toList(),
                Stream.concat(texts(schema, "format"), encodings).distinct().toList(),
                count(schema, "minLength", 0),
                count(schema, "maxLength", Grammar.UNBOUNDED));
    }

    static Numbers.Rules numberRules(JsonNode schema) {
        BigDecimal step = each(schema, "multipleOf")
                .map(given ->
                        checked("multipleOf", given, value -> isDecimal(value) && value.doubleValue() > 0, "above 0"))
                .map(JsonNode::decimalValue)
                .reduce(Keywords::leastCommonMultiple)
                .orElse(null);
        return new Numbers.Rules(
                bounds(schema, "minimum", "exclusiveMinimum"), bounds(schema, "maximum", "exclusiveMaximum"), step);
    }

    private static BigDecimal leastCommonMultiple(BigDecimal one, BigDecimal other) {
        int scale = Math.max(one.scale(), other.scale());
        var divisor =
                one.setScale(scale).unscaledValue().gcd(other.setScale(scale).unscaledValue());
        BigDecimal multiple = one.multiply(other).divide(new BigDecimal(divisor, scale));
        if (!Double.isFinite(multiple.doubleValue())) {
            throw SchemaException.invalid("has too many different \"multipleOf\"");
        }
        return multiple;
    }

    /** In draft 4 and OpenAPI 3.0, the exclusive keyword is a flag on the other. */
    private static List<Numbers.Bound> bounds(JsonNode schema, String inclusive, String exclusive) {
        return Stream.of(inclusive, exclusive)
                .filter(key -> schema.has(key)
                        && !(key.equals(exclusive) && schema.get(key).isBoolean()))
                .map(key -> new Numbers.Bound(
                        typed(schema, key, Keywords::isDecimal, "a number").decimalValue(),
                        key.equals(exclusive) || schema.path(exclusive).booleanValue()))
                .toList();
    }

    static boolean isDecimal(JsonNode value) {
        return value.isNumber() && Double.isFinite(value.doubleValue());
    }

    static int count(JsonNode schema, String key, int fallback) {
        JsonNode count = typed(
                schema, key, value -> value.canConvertToExactIntegral() && value.doubleValue() >= 0, "a whole number");
        return count.isMissingNode() ? fallback : (int) count.doubleValue();
    }

    static JsonNode list(JsonNode schema, String key) {
        return typed(schema, key, JsonNode::isArray, "a list");
    }

    static JsonNode object(JsonNode schema, String key) {
        return typed(schema, key, JsonNode::isObject, "an object");
    }

    /** A keyword's one value, or the several that merging schemas has given it. */
    static Stream<JsonNode> each(JsonNode schema, String key) {
        return schema.path(key).isArray() ? schema.get(key).valueStream() : Stream.ofNullable(schema.get(key));
    }

    private static Stream<String> texts(JsonNode schema, String key) {
        return each(schema, key)
                .map(value ->
                        checked(key, value, JsonNode::isTextual, "a string").textValue());
    }

    private static JsonNode typed(JsonNode schema, String key, Predicate<JsonNode> valid, String expected) {
        return schema.has(key) ? checked(key, schema.get(key), valid, expected) : schema.path(key);
    }

    private static JsonNode checked(String key, JsonNode value, Predicate<JsonNode> valid, String expected) {
        if (!valid.test(value)) {
            throw SchemaException.invalid("needs \"" + key + "\" to be " + expected);
        }
        return value;
    }

    private static List<String> words(String text) {
        return List.of(text.split("\\s+"));
    }
}
