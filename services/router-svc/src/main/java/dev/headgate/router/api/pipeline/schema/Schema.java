package dev.headgate.router.api.pipeline.schema;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.BooleanNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.JsonNodeType;
import com.fasterxml.jackson.databind.node.TextNode;
import dev.headgate.protocol.message.Grammar;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Compiles one JSON schema. All that the result matches is valid, though not the reverse: an object has its properties in
 * their order, and no others unless it lists none.
 */
public final class Schema {
    /** A set takes a node for each subset of its possible items. */
    private static final int MOST_UNIQUE_VALUES = 8;

    private static final int MOST_PATTERN_PROPERTIES = 32;
    private static final int MOST_PATH_CHARS = 60;

    /** One property of an object. */
    public record Property(String name, JsonNode schema, boolean required) {}

    /** A schema that has a node already, and the path at which it was met. */
    private record Deferred(JsonNode schema, String path) {}

    private final JsonGrammar json;
    private final GrammarBuilder grammar;
    private final Alternatives alternatives;
    private final boolean strict;
    private final Map<JsonNode, Integer> references = new HashMap<>();
    private final Queue<Deferred> undefined = new ArrayDeque<>();

    /** The path of each required value, by its node. */
    private final Map<Integer, String> requiredValues = new LinkedHashMap<>();

    /** Of the value that is being compiled, such as {@code orders[].id}. An error leaves it as it was. */
    private String path = "";

    /** @param strict whether a keyword that cannot be enforced is refused; otherwise it is passed over */
    public Schema(JsonGrammar json, JsonNode root, boolean strict) {
        this.json = json;
        this.grammar = json.grammar;
        this.alternatives = new Alternatives(root, this::cannotEnforce);
        this.strict = strict;
    }

    /**
     * @param part the root, or a schema inside it
     * @param name what errors call the value, or nothing
     * @throws SchemaException that names the keyword and the property at fault
     */
    public int compile(JsonNode part, String name) {
        path = name;
        try {
            int node = value(part);
            // In a loop, so that a long chain of references cannot exhaust the stack.
            for (Deferred next; (next = undefined.poll()) != null; ) {
                path = next.path();
                grammar.define(requireNonNull(references.get(next.schema())), expanded(next.schema()));
            }
            return node;
        } catch (SchemaException e) {
            throw e.at(path);
        }
    }

    /** @throws SchemaException if nothing matches the node that {@link #compile} gave */
    public void requireSatisfiable(int node) {
        BitSet live = grammar.satisfiable();
        if (!live.get(node)) {
            throw SchemaException.invalid("allows no value")
                    .at(requiredValues.entrySet().stream()
                            .filter(value -> !live.get(value.getKey()))
                            .map(Map.Entry::getValue)
                            .reduce("", (outer, inner) -> inner.startsWith(outer) ? inner : outer));
        }
    }

    /** Plain schemas, without references or choices at their top, of which a value must satisfy one. */
    public List<JsonNode> alternatives(JsonNode schema) {
        return alternatives.of(schema);
    }

    /** The JSON types that a value may have, with integers as numbers. */
    public Set<JsonNodeType> types(JsonNode schema) {
        Set<JsonNodeType> types = EnumSet.noneOf(JsonNodeType.class);
        for (JsonNode option : alternatives.of(schema.isMissingNode() ? BooleanNode.TRUE : schema)) {
            if (Keywords.listsValues(option)) {
                Keywords.values(option).forEach(value -> types.add(value.getNodeType()));
            } else {
                Keywords.types(option)
                        .forEach(type -> types.add(
                                type.equals("integer")
                                        ? JsonNodeType.NUMBER
                                        : JsonNodeType.valueOf(type.toUpperCase(Locale.ROOT))));
            }
            if (option.path("nullable").booleanValue()) {
                types.add(JsonNodeType.NULL);
            }
        }
        return types;
    }

    /** Those that are listed, then any that are only required. */
    public List<Property> properties(JsonNode schema) {
        Set<String> required = new LinkedHashSet<>();
        Keywords.list(schema, "required").forEach(name -> required.add(name.asText()));
        Set<String> names = new LinkedHashSet<>();
        Keywords.object(schema, "properties").forEachEntry((name, _) -> names.add(name));
        names.addAll(required);
        return names.stream()
                .map(name -> new Property(name, schemaOf(name, schema), required.contains(name)))
                .toList();
    }

    private JsonNode schemaOf(String property, JsonNode object) {
        var name = TextNode.valueOf(property);
        if (object.has("propertyNames")
                && alternatives.of(object.get("propertyNames")).stream().noneMatch(rule -> allows(rule, name))) {
            return BooleanNode.FALSE;
        }
        List<JsonNode> rules = Stream.concat(
                        Stream.ofNullable(object.path("properties").get(property)),
                        patternProperties(object).entrySet().stream()
                                .filter(rule -> allows(matching(rule.getKey()), name))
                                .map(Map.Entry::getValue))
                .toList();
        return rules.isEmpty() ? object.path("additionalProperties") : Alternatives.allOf(rules.stream());
    }

    private int value(String step, JsonNode schema) {
        String outer = path;
        path = pathOf(step);
        int node = value(schema);
        path = outer;
        return node;
    }

    /** Only its end is kept, as references can make it far longer than the schema is deep. */
    private String pathOf(String step) {
        String whole = path.isEmpty() || step.startsWith("[") ? path + step : path + "." + step;
        return whole.codePointCount(0, whole.length()) <= MOST_PATH_CHARS
                ? whole
                : "..." + whole.substring(whole.offsetByCodePoints(whole.length(), -MOST_PATH_CHARS));
    }

    private int value(JsonNode schema) {
        if (schema.isMissingNode() || schema.isBoolean()) {
            return schema.asBoolean(true) ? json.any : grammar.nothing();
        }
        if (schema.isObject() && Alternatives.COMBINERS.stream().noneMatch(schema::has)) {
            return plain(schema);
        }
        // Named before it is defined, since it may hold itself.
        return references.computeIfAbsent(schema, _ -> {
            undefined.add(new Deferred(schema, path));
            return grammar.placeholder();
        });
    }

    private int expanded(JsonNode schema) {
        if (Alternatives.isOnly(schema, "$ref")) {
            return value(alternatives.resolve(schema));
        }
        if (Alternatives.isOnly(schema, "anyOf")) {
            return grammar.choice(Keywords.list(schema, "anyOf").valueStream().mapToInt(this::value));
        }
        return grammar.choice(alternatives.of(schema).stream().mapToInt(this::plain));
    }

    private int plain(JsonNode schema) {
        alternatives.spend(1);
        if (schema.path("not").isObject() && schema.get("not").isEmpty()) {
            return grammar.nothing();
        }
        reportUnsupported(schema);
        IntStream options = Keywords.listsValues(schema)
                ? literals(schema).mapToInt(json::literal)
                : Keywords.types(schema).stream().mapToInt(type -> ofType(type, schema));
        return grammar.choice(
                grammar.choice(options),
                schema.path("nullable").booleanValue() ? grammar.text("null") : grammar.nothing());
    }

    private void reportUnsupported(JsonNode schema) {
        Keywords.UNSUPPORTED.stream().filter(schema::has).forEach(key -> cannotEnforce("has " + quote(key)));
    }

    private Stream<JsonNode> literals(JsonNode schema) {
        return Keywords.values(schema).filter(value -> fits(schema, value));
    }

    private boolean allows(JsonNode schema, JsonNode value) {
        reportUnsupported(schema);
        alternatives.spend(1 + schema.path("enum").size() / Long.SIZE);
        return (!Keywords.listsValues(schema) || Keywords.values(schema).anyMatch(value::equals))
                && fits(schema, value);
    }

    /** Whether a value that the schema lists meets its other keywords. */
    private boolean fits(JsonNode schema, JsonNode value) {
        alternatives.spend(Stream.of("type", "pattern", "format", "contentEncoding", "multipleOf")
                        .mapToInt(key -> schema.path(key).size())
                        .sum()
                + 1);
        List<String> types = Keywords.types(schema);
        if (!types.contains(value.getNodeType().name().toLowerCase(Locale.ROOT))
                && !(value.canConvertToExactIntegral() && types.contains("integer"))) {
            return false;
        }
        if (value.isContainerNode()) {
            Keywords.OF_CONTAINERS.stream()
                    .filter(schema::has)
                    .forEach(key -> cannotEnforce("has " + quote(key) + " beside \"enum\" or \"const\""));
        }
        if (value.isNumber()) {
            return Keywords.isDecimal(value) && Keywords.numberRules(schema).allows(value.decimalValue());
        }
        return !value.isTextual()
                || json.strings.allows(Keywords.stringRules(schema), value.textValue(), this::cannotEnforce);
    }

    private int ofType(String type, JsonNode schema) {
        return switch (type) {
            case "object" -> object(schema);
            case "array" -> array(schema);
            case "string" -> json.string(Keywords.stringRules(schema), this::cannotEnforce);
            case "number", "integer" -> json.number(Keywords.numberRules(schema), type.equals("integer"));
            case "boolean" -> json.bool();
            default -> grammar.text("null");
        };
    }

    private int array(JsonNode schema) {
        boolean oldTuple = schema.path("items").isArray();
        JsonNode listed = oldTuple ? schema.get("items") : Keywords.list(schema, "prefixItems");
        JsonNode others = schema.path(oldTuple ? "additionalItems" : "items");
        int most = Keywords.count(schema, "maxItems", Grammar.UNBOUNDED);
        int least = Keywords.count(schema, "minItems", GrammarBuilder.lower(listed.size(), most));
        if (schema.path("uniqueItems").booleanValue() && GrammarBuilder.lower(most, 2) == 2) {
            List<Integer> items = listed.isEmpty() ? fewValues(others) : List.of();
            if (!items.isEmpty()) {
                return json.set(items, least, most);
            }
            cannotEnforce("has \"uniqueItems\" for more than " + MOST_UNIQUE_VALUES + " possible items");
        }
        // A tuple goes on only if the schema says how, or that it must.
        boolean closed = !listed.isEmpty() && others.isMissingNode() && least <= listed.size();
        return json.array(
                IntStream.range(0, GrammarBuilder.lower(listed.size(), most))
                        .map(index -> value("[" + index + "]", listed.get(index)))
                        .toArray(),
                closed ? grammar.nothing() : value("[]", others),
                least,
                most);
    }

    /** A node for each of the schema's values; none unless it lists them, and they are few. */
    private List<Integer> fewValues(JsonNode schema) {
        List<JsonNode> options = schema.isMissingNode() ? List.of() : alternatives.of(schema);
        if (!options.stream().allMatch(Keywords::listsValues)) {
            return List.of();
        }
        options.forEach(this::reportUnsupported);
        Map<Object, Integer> values = new LinkedHashMap<>();
        options.stream()
                .flatMap(this::literals)
                .forEach(value -> values.putIfAbsent(Keywords.identity(value), json.literal(value)));
        return values.size() <= MOST_UNIQUE_VALUES ? List.copyOf(values.values()) : List.of();
    }

    private int object(JsonNode schema) {
        List<Property> properties = properties(schema);
        int least = Keywords.count(schema, "minProperties", 0);
        int most = Keywords.count(schema, "maxProperties", Grammar.UNBOUNDED);
        if (properties.isEmpty()) {
            if (least > 1) {
                cannotEnforce("has a \"minProperties\" above 1, which a repeated name could evade");
            }
            boolean closed = schema.has("properties")
                    && least == 0
                    && Stream.of("additionalProperties", "patternProperties", "propertyNames")
                            .noneMatch(schema::has);
            return json.map(closed ? grammar.nothing() : anyMember(schema), least, most);
        }
        long required = properties.stream().filter(Property::required).count();
        if (least > Math.max(1, required) || GrammarBuilder.lower(properties.size(), most) < properties.size()) {
            cannotEnforce("has a \"minProperties\" or \"maxProperties\" that its \"required\" does not settle");
        }
        int first = grammar.nothing();
        int later = grammar.sequence();
        for (Property property : json.inOrder(properties).reversed()) {
            int value = value(property.name(), property.schema());
            if (property.required()) {
                requiredValues.putIfAbsent(value, pathOf(property.name()));
            }
            int member = json.member(json.key(property.name()), value);
            first = grammar.choice(grammar.sequence(member, later), property.required() ? grammar.nothing() : first);
            int next = grammar.sequence(json.comma, member);
            later = grammar.sequence(property.required() ? next : grammar.optional(next), later);
        }
        return grammar.choice(
                json.enclosed("{", first, "}"), required + least > 0 ? grammar.nothing() : grammar.text("{}"));
    }

    /** Of an object that lists no property. Where it has patterns, each name matches exactly one of them. */
    private int anyMember(JsonNode schema) {
        Map<String, JsonNode> byPattern = patternProperties(schema);
        if (byPattern.isEmpty()) {
            int name = name(schema, Stream.of());
            return json.member(
                    schema.has("propertyNames") ? name : json.anyKey(name),
                    value("*", schema.path("additionalProperties")));
        }
        return grammar.choice(byPattern.entrySet().stream()
                .mapToInt(rule -> json.member(
                        name(
                                schema,
                                byPattern.keySet().stream()
                                        .map(each -> each.equals(rule.getKey()) ? each : "^(?![^]*(" + each + "))")
                                        .map(Schema::matching)),
                        value("*", rule.getValue()))));
    }

    private int name(JsonNode object, Stream<JsonNode> more) {
        JsonNode string = JsonNodeFactory.instance.objectNode().put("type", "string");
        return value("*", Alternatives.allOf(Stream.concat(Stream.of(string, object.path("propertyNames")), more)));
    }

    private static Map<String, JsonNode> patternProperties(JsonNode schema) {
        Map<String, JsonNode> byPattern = new LinkedHashMap<>();
        Keywords.object(schema, "patternProperties").forEachEntry(byPattern::put);
        if (byPattern.size() > MOST_PATTERN_PROPERTIES) {
            throw SchemaException.invalid("has over " + MOST_PATTERN_PROPERTIES + " \"patternProperties\"");
        }
        return byPattern;
    }

    private static JsonNode matching(String pattern) {
        return JsonNodeFactory.instance.objectNode().put("pattern", pattern);
    }

    /** @param problem completes "the schema ..." */
    private void cannotEnforce(String problem) {
        if (strict) {
            throw SchemaException.unsupported(problem);
        }
    }

    private static String quote(String text) {
        return TextNode.valueOf(text).toString();
    }
}
