package dev.headgate.router.api.pipeline.schema;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.TextNode;
import dev.headgate.protocol.message.Grammar;
import java.math.BigDecimal;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.IntSupplier;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Compiles one JSON schema. All that the result matches is valid, though not the reverse: an object has its properties in
 * their order, and no others unless it lists none.
 */
public final class Schema {
    static final List<String> TYPES = List.of("object", "array", "string", "number", "integer", "boolean", "null");

    private static final List<String> CONSTRAINTS = List.of(
            "properties",
            "required",
            "additionalProperties",
            "items",
            "prefixItems",
            "minItems",
            "maxItems",
            "pattern",
            "format",
            "minimum",
            "maximum",
            "exclusiveMinimum",
            "exclusiveMaximum",
            "multipleOf");
    private static final List<String> UNSUPPORTED = List.of(
            "not",
            "if",
            "then",
            "else",
            "dependentRequired",
            "dependentSchemas",
            "dependencies",
            "patternProperties",
            "propertyNames",
            "minProperties",
            "maxProperties",
            "unevaluatedProperties",
            "unevaluatedItems",
            "contains",
            "minContains",
            "maxContains",
            "uniqueItems",
            "$dynamicRef",
            "$recursiveRef");
    private static final Set<String> ASKS_NOTHING = Set.of("uniqueItems false", "propertyNames {\"type\":\"string\"}");
    private static final int MOST_PATTERN_CHARS = 20_000;

    /** One property of an object. */
    public record Property(String name, JsonNode schema, boolean required) {}

    private final JsonGrammar json;
    private final GrammarBuilder grammar;
    private final Alternatives alternatives;
    private final boolean strict;
    private final Map<JsonNode, Integer> references = new HashMap<>();
    private final Queue<JsonNode> undefined = new ArrayDeque<>();
    private final Map<String, Integer> patterns = new HashMap<>();
    private int patternChars;

    /** @param strict whether a keyword that cannot be enforced is refused; otherwise it is passed over */
    public Schema(JsonGrammar json, JsonNode root, boolean strict) {
        this.json = json;
        this.grammar = json.grammar;
        this.alternatives = new Alternatives(root, this::cannotEnforce);
        this.strict = strict;
    }

    /**
     * @param part the root, or a schema inside it
     * @throws SchemaException that names the keyword at fault
     */
    public int compile(JsonNode part) {
        int node = value(part);
        // In a loop, so that a long chain of references cannot exhaust the stack.
        for (JsonNode referrer; (referrer = undefined.poll()) != null; ) {
            grammar.define(requireNonNull(references.get(referrer)), expanded(referrer));
        }
        return node;
    }

    /** Plain schemas, without references or choices at their top, of which a value must satisfy one. */
    public List<JsonNode> alternatives(JsonNode schema) {
        return alternatives.of(schema);
    }

    /** Those that are listed, then any that are only required. */
    public List<Property> properties(JsonNode schema) {
        Set<String> required = new LinkedHashSet<>();
        for (JsonNode name : typed(schema, "required", JsonNode::isArray, "a list of names")) {
            required.add(name.asText());
        }
        List<Property> properties = new ArrayList<>();
        typed(schema, "properties", JsonNode::isObject, "an object")
                .forEachEntry((name, inner) -> properties.add(new Property(name, inner, required.remove(name))));
        required.forEach(name -> properties.add(new Property(name, schema.path("additionalProperties"), true)));
        return properties;
    }

    private int value(JsonNode schema) {
        if (schema.isMissingNode() || schema.isBoolean()) {
            return schema.asBoolean(true) ? json.any : grammar.choice();
        }
        if (schema.isObject() && Alternatives.COMBINERS.stream().noneMatch(schema::has)) {
            return plain(schema);
        }
        // Named before it is defined, since it may hold itself.
        return references.computeIfAbsent(schema, _ -> {
            undefined.add(schema);
            return grammar.placeholder();
        });
    }

    private int expanded(JsonNode schema) {
        if (Alternatives.isOnly(schema, "$ref")) {
            return value(alternatives.resolve(schema));
        }
        if (Alternatives.isOnly(schema, "anyOf")) {
            return grammar.choice(list(schema, "anyOf").valueStream().mapToInt(this::value));
        }
        return grammar.choice(alternatives.of(schema).stream().mapToInt(this::plain));
    }

    private int plain(JsonNode schema) {
        UNSUPPORTED.stream()
                .filter(schema::has)
                .filter(key -> !ASKS_NOTHING.contains(key + " " + schema.get(key)))
                .forEach(key -> cannotEnforce(quote(key)));
        if (!schema.has("enum") && !schema.has("const")) {
            return grammar.choice(types(schema).stream().mapToInt(type -> ofType(type, schema)));
        }
        CONSTRAINTS.stream()
                .filter(schema::has)
                .forEach(other -> cannotEnforce(quote(other) + " beside \"enum\" or \"const\""));
        Stream<JsonNode> values =
                schema.has("enum") ? list(schema, "enum").valueStream() : Stream.of(schema.get("const"));
        return literals(
                values.filter(value -> !schema.has("const") || value.equals(schema.get("const")))
                        .filter(value -> !value.isTextual()
                                || allowsLength(
                                        schema, value.textValue().codePoints().count())),
                schema);
    }

    private static boolean allowsLength(JsonNode schema, long length) {
        return length >= count(schema, "minLength", 0) && length <= count(schema, "maxLength", Integer.MAX_VALUE);
    }

    static List<String> types(JsonNode schema) {
        JsonNode type = schema.path("type");
        List<String> types =
                type.isArray() ? type.valueStream().map(JsonNode::asText).toList() : List.of(type.asText());
        if (type.isMissingNode()) {
            return schema.has("properties")
                    ? List.of("object")
                    : schema.has("items") || schema.has("prefixItems") ? List.of("array") : TYPES;
        }
        if (!TYPES.containsAll(types)) {
            throw SchemaException.invalid("has a \"type\" that is none of " + String.join(", ", TYPES));
        }
        return types.stream().distinct().toList();
    }

    private int literals(Stream<JsonNode> values, JsonNode schema) {
        List<String> types = types(schema);
        return grammar.choice(values.filter(
                        value -> types.contains(value.getNodeType().name().toLowerCase(Locale.ROOT))
                                || (value.canConvertToExactIntegral() && types.contains("integer")))
                .mapToInt(value -> grammar.text(value.toString())));
    }

    private int ofType(String type, JsonNode schema) {
        return switch (type) {
            case "object" -> object(schema);
            case "array" -> array(schema);
            case "string" -> json.quoted(characters(schema));
            case "number", "integer" -> number(schema, type.equals("integer"));
            case "boolean" -> json.bool();
            default -> grammar.text("null");
        };
    }

    /** A tuple has all its listed items, and no more. */
    private int array(JsonNode schema) {
        int least = count(schema, "minItems", 0);
        JsonNode listed = schema.path("items").isArray() ? schema.get("items") : list(schema, "prefixItems");
        if (listed.isEmpty()) {
            return json.array(value(schema.path("items")), least, count(schema, "maxItems", Grammar.UNBOUNDED));
        }
        if (listed.size() < least || listed.size() > count(schema, "maxItems", Integer.MAX_VALUE)) {
            cannotEnforce("\"prefixItems\" outside \"minItems\" and \"maxItems\"");
        }
        return json.enclosed(
                "[",
                grammar.sequence(listed.valueStream()
                        .flatMapToInt(item -> IntStream.of(json.comma, value(item)))
                        .skip(1)
                        .toArray()),
                "]");
    }

    private int object(JsonNode schema) {
        List<Property> properties = properties(schema);
        JsonNode others = schema.path("additionalProperties");
        if (properties.isEmpty()) {
            return schema.has("properties") && others.isMissingNode() ? grammar.text("{}") : json.map(value(others));
        }
        int first = grammar.choice();
        int later = grammar.sequence();
        for (Property property : properties.reversed()) {
            int member = json.member(grammar.text(quote(property.name())), value(property.schema()));
            first = grammar.choice(grammar.sequence(member, later), property.required() ? grammar.choice() : first);
            int next = grammar.sequence(json.comma, member);
            later = grammar.sequence(property.required() ? next : grammar.optional(next), later);
        }
        return grammar.choice(
                json.enclosed("{", first, "}"),
                properties.stream().anyMatch(Property::required) ? grammar.choice() : grammar.text("{}"));
    }

    private int characters(JsonNode schema) {
        int free = grammar.repeat(
                json.character, count(schema, "minLength", 0), count(schema, "maxLength", Grammar.UNBOUNDED));
        List<String> given = Stream.of("pattern", "format", "minLength", "maxLength")
                .filter(schema::has)
                .filter(key -> !key.endsWith("Length")
                        || schema.has("pattern")
                        || !allowsLength(schema, 1)
                        || !allowsLength(schema, Formats.LONGEST))
                .toList();
        if (!schema.has("pattern") && !schema.has("format")) {
            return free;
        }
        String keyword = given.getFirst();
        String text = typed(schema, keyword, JsonNode::isTextual, "a string").textValue();
        if (given.size() > 1) {
            cannotEnforce(quote(given.get(1)) + " beside " + quote(keyword));
        }
        if (keyword.equals("format") && !Formats.PATTERNS.containsKey(text)) {
            cannotEnforce("a \"format\" other than " + String.join(", ", new TreeSet<>(Formats.PATTERNS.keySet())));
            return free;
        }
        return orElse(() -> matching(keyword.equals("format") ? "^" + Formats.PATTERNS.get(text) + "$" : text), free);
    }

    private int matching(String pattern) {
        return patterns.computeIfAbsent(pattern, _ -> {
            patternChars += pattern.length();
            if (patternChars > MOST_PATTERN_CHARS) {
                throw SchemaException.unsupported("has over " + MOST_PATTERN_CHARS + " characters of \"pattern\"");
            }
            return Regex.compile(grammar, pattern, grammar.repeat(json.character, 0, Grammar.UNBOUNDED));
        });
    }

    private int number(JsonNode schema, boolean whole) {
        List<Numbers.Bound> lows = bounds(schema, "minimum", "exclusiveMinimum");
        List<Numbers.Bound> highs = bounds(schema, "maximum", "exclusiveMaximum");
        BigDecimal step = schema.has("multipleOf") ? decimal(schema, "multipleOf") : null;
        if (step != null && step.signum() <= 0) {
            throw SchemaException.invalid("needs \"multipleOf\" to be above 0");
        }
        int free = whole ? json.integer : json.number;
        return lows.isEmpty() && highs.isEmpty() && step == null
                ? free
                : orElse(() -> Numbers.between(grammar, lows, highs, step, whole), free);
    }

    private static List<Numbers.Bound> bounds(JsonNode schema, String inclusive, String exclusive) {
        return Stream.of(inclusive, exclusive)
                .filter(schema::has)
                .map(key -> new Numbers.Bound(decimal(schema, key), key.equals(exclusive)))
                .toList();
    }

    private static BigDecimal decimal(JsonNode schema, String key) {
        return typed(schema, key, value -> value.isNumber() && Double.isFinite(value.doubleValue()), "a number")
                .decimalValue();
    }

    private static int count(JsonNode schema, String key, int fallback) {
        JsonNode count = typed(
                schema, key, value -> value.canConvertToExactIntegral() && value.doubleValue() >= 0, "a whole number");
        return count.isMissingNode() ? fallback : (int) count.doubleValue();
    }

    static JsonNode list(JsonNode schema, String key) {
        return typed(schema, key, JsonNode::isArray, "a list");
    }

    private static JsonNode typed(JsonNode schema, String key, Predicate<JsonNode> valid, String expected) {
        if (schema.has(key) && !valid.test(schema.get(key))) {
            throw SchemaException.invalid("needs " + quote(key) + " to be " + expected);
        }
        return schema.path(key);
    }

    private int orElse(IntSupplier enforced, int unenforced) {
        try {
            return enforced.getAsInt();
        } catch (SchemaException e) {
            if (strict || !e.isUnsupported()) {
                throw e;
            }
            return unenforced;
        }
    }

    private void cannotEnforce(String what) {
        if (strict) {
            throw SchemaException.unsupported("has " + what + ", which this server cannot enforce");
        }
    }

    private static String quote(String text) {
        return TextNode.valueOf(text).toString();
    }
}
