package dev.headgate.router.api.pipeline.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.BooleanNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Rewrites {@code $ref}, {@code allOf}, {@code anyOf} and {@code oneOf} as a list of plain schemas, each of which has
 * the keywords that stood beside those too.
 */
final class Alternatives {
    static final List<String> COMBINERS = List.of("$ref", "allOf", "anyOf", "oneOf");

    private static final int MOST_DEPTH = 32;
    private static final int MOST_STEPS = 200_000;

    private final JsonNode root;
    private final Consumer<String> cannotEnforce;
    private int steps;

    Alternatives(JsonNode root, Consumer<String> cannotEnforce) {
        this.root = root;
        this.cannotEnforce = cannotEnforce;
    }

    static boolean isOnly(JsonNode schema, String keyword) {
        return schema.has(keyword)
                && schema.propertyStream()
                        .map(Map.Entry::getKey)
                        .allMatch(key -> key.equals(keyword) || !Keywords.constrains(key));
    }

    List<JsonNode> of(JsonNode schema) {
        return of(schema, 0);
    }

    private List<JsonNode> of(JsonNode schema, int depth) {
        spend(depth > MOST_DEPTH ? MOST_STEPS : 1 + schema.size());
        if (schema.isBoolean()) {
            return schema.asBoolean() ? List.of(JsonNodeFactory.instance.objectNode()) : List.of();
        }
        if (!(schema instanceof ObjectNode given)) {
            throw SchemaException.invalid("holds a part that is neither an object nor true or false");
        }
        List<JsonNode> all =
                List.of(given.objectNode().<ObjectNode>setAll(given).remove(COMBINERS));
        if (schema.has("$ref")) {
            all = both(all, of(resolve(schema), depth + 1));
        }
        for (JsonNode part : Keywords.list(schema, "allOf")) {
            all = both(all, of(part, depth + 1));
        }
        for (String keyword : List.of("anyOf", "oneOf")) {
            if (schema.has(keyword)) {
                List<JsonNode> before = both(all, List.of(tagged(schema)));
                List<List<JsonNode>> branches = Keywords.list(schema, keyword)
                        .valueStream()
                        .map(branch -> both(before, of(branch, depth + 1)))
                        .toList();
                if (keyword.equals("oneOf") && !areDisjoint(branches)) {
                    cannotEnforce.accept("has a \"oneOf\" whose schemas differ in no type or required constant");
                }
                all = branches.stream().flatMap(List::stream).toList();
            }
        }
        return all;
    }

    /** A union's tag must be written even where it has a default, or a reader could not tell which branch it has. */
    private static JsonNode tagged(JsonNode union) {
        ObjectNode rule = JsonNodeFactory.instance.objectNode();
        JsonNode tag = union.path("discriminator").path("propertyName");
        return tag.isTextual() ? rule.set("required", rule.arrayNode().add(tag)) : rule;
    }

    /** A schema for the values that satisfy all of these. */
    static JsonNode allOf(Stream<JsonNode> schemas) {
        List<JsonNode> rules =
                schemas.filter(rule -> !rule.isMissingNode()).distinct().toList();
        ObjectNode all = JsonNodeFactory.instance.objectNode();
        return rules.size() == 1
                ? rules.getFirst()
                : all.set("allOf", all.arrayNode().addAll(rules));
    }

    /** What the schema's {@code $ref} names. */
    JsonNode resolve(JsonNode schema) {
        String reference = schema.path("$ref").asText();
        JsonNode target = MissingNode.getInstance();
        try {
            if (reference.equals("#") || reference.startsWith("#/")) {
                target = root.at(URLDecoder.decode(reference.substring(1).replace("+", "%2B"), UTF_8));
            }
        } catch (IllegalArgumentException _) {
            // Reported below, like any other reference that leads nowhere.
        }
        if (target.isMissingNode()) {
            throw SchemaException.invalid("has a \"$ref\" that leads to no part of itself; use the form #/$defs/NAME");
        }
        return target;
    }

    private List<JsonNode> both(List<JsonNode> these, List<JsonNode> those) {
        return these.stream()
                .flatMap(one -> those.stream().map(other -> both(one, other)))
                .toList();
    }

    private JsonNode both(JsonNode one, JsonNode other) {
        spend(1 + one.size() + other.size());
        ObjectNode merged = JsonNodeFactory.instance.objectNode().setAll((ObjectNode) one);
        other.forEachEntry((key, theirs) -> {
            JsonNode ours = one.path(key);
            if (ours.isMissingNode() || ours.equals(theirs) || !Keywords.constrains(key)) {
                merged.set(key, theirs);
            } else {
                merged.set(key, both(key, one, other));
            }
        });
        if (describesProperties(one) && describesProperties(other)) {
            merged.set("properties", bothsProperties(one, other));
        }
        // Each of these would exempt some of a value's parts from what the other schema says of them all.
        for (List<String> pair :
                List.of(List.of("prefixItems", "items"), List.of("patternProperties", "additionalProperties"))) {
            if (Stream.of(one, other).anyMatch(schema -> schema.has(pair.getLast()) && !schema.has(pair.getFirst()))
                    && merged.has(pair.getFirst())) {
                cannotEnforce.accept("has \"" + pair.getFirst() + "\" and \"" + pair.getLast() + "\" in two schemas");
            }
        }
        return merged;
    }

    /** The value of a keyword that two schemas give differently. */
    private JsonNode both(String key, JsonNode one, JsonNode other) {
        JsonNode ours = one.get(key);
        JsonNode theirs = other.get(key);
        ArrayNode list = JsonNodeFactory.instance.arrayNode();
        spend(ours.size() + theirs.size());
        if (ours.isNumber() && theirs.isNumber() && key.matches("(?i)(exclusive)?(min|max).*")) {
            boolean isLower = key.matches("(?i)(exclusive)?min.*");
            return (ours.doubleValue() > theirs.doubleValue()) == isLower ? ours : theirs;
        }
        if (key.matches("items|additionalProperties|propertyNames") && !ours.isArray() && !theirs.isArray()) {
            return allOf(Stream.of(ours, theirs));
        }
        switch (key) {
            case "type" -> commonTypes(one, other).forEach(list::add);
            case "enum" -> {
                Set<Object> allowed =
                        Keywords.values(other).map(Keywords::identity).collect(Collectors.toSet());
                ours.valueStream()
                        .filter(value -> allowed.contains(Keywords.identity(value)))
                        .forEach(list::add);
            }
            case "required", "pattern", "format", "multipleOf" ->
                Stream.concat(Keywords.each(one, key), Keywords.each(other, key))
                        .distinct()
                        .forEach(list::add);
            case "properties" -> {
                return ours;
            }
            case "uniqueItems" -> {
                return BooleanNode.TRUE;
            }
            default -> {
                cannotEnforce.accept("has two different \"" + key + "\"");
                return ours;
            }
        }
        return list;
    }

    private static boolean describesProperties(JsonNode schema) {
        return schema.has("properties") || schema.has("additionalProperties");
    }

    /** One that a schema does not list is subject to its {@code additionalProperties}. */
    private ObjectNode bothsProperties(JsonNode one, JsonNode other) {
        ObjectNode properties = JsonNodeFactory.instance.objectNode();
        Stream.of(one, other)
                .flatMap(schema -> schema.path("properties").propertyStream())
                .map(Map.Entry::getKey)
                .distinct()
                .forEach(name -> {
                    spend(1);
                    properties.set(
                            name,
                            allOf(Stream.of(one, other)
                                    .map(schema -> schema.path("properties").has(name)
                                            ? schema.get("properties").get(name)
                                            : schema.path("additionalProperties"))));
                });
        return properties;
    }

    private static List<String> commonTypes(JsonNode one, JsonNode other) {
        return Keywords.TYPES.stream()
                .filter(type -> allows(one, type) && allows(other, type))
                .toList();
    }

    private static boolean allows(JsonNode schema, String type) {
        return !schema.has("type")
                || Keywords.types(schema).contains(type)
                || (type.equals("integer") && allows(schema, "number"));
    }

    private boolean areDisjoint(List<List<JsonNode>> branches) {
        // A long list of constants, each with its title, is not compared pair by pair.
        List<Set<Object>> constants =
                branches.stream().flatMap(List::stream).map(this::listed).toList();
        if (constants.stream().noneMatch(Set::isEmpty)
                && constants.stream().flatMap(Set::stream).allMatch(new HashSet<>()::add)) {
            return true;
        }
        List<JsonNode> earlier = new ArrayList<>();
        for (List<JsonNode> branch : branches) {
            if (!branch.stream().allMatch(one -> earlier.stream().allMatch(other -> areDisjoint(one, other)))) {
                return false;
            }
            earlier.addAll(branch);
        }
        return true;
    }

    private boolean areDisjoint(JsonNode one, JsonNode other) {
        spend(1 + one.path("required").size());
        List<String> types = commonTypes(one, other);
        return types.isEmpty()
                || listOtherValues(one, other)
                || (types.equals(List.of("object"))
                        && one.path("required")
                                .valueStream()
                                .map(JsonNode::asText)
                                .anyMatch(name -> other.path("required")
                                                .valueStream()
                                                .anyMatch(theirs ->
                                                        theirs.asText().equals(name))
                                        && listOtherValues(
                                                one.path("properties").path(name),
                                                other.path("properties").path(name))));
    }

    private boolean listOtherValues(JsonNode one, JsonNode other) {
        Set<Object> ours = listed(one);
        Set<Object> theirs = listed(other);
        return !ours.isEmpty() && !theirs.isEmpty() && Collections.disjoint(ours, theirs);
    }

    private Set<Object> listed(JsonNode schema) {
        spend(schema.path("enum").size());
        return Keywords.values(schema).map(Keywords::identity).collect(Collectors.toSet());
    }

    void spend(int count) {
        steps += count;
        if (steps > MOST_STEPS) {
            throw SchemaException.invalid("combines its parts in too many ways to enforce, or in a circle");
        }
    }
}
