package dev.headgate.router.api.pipeline.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.net.URLDecoder;
import java.util.ArrayList;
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

    private static final Set<String> ANNOTATIONS = Set.of(
            "title",
            "description",
            "default",
            "examples",
            "$defs",
            "definitions",
            "$schema",
            "$id",
            "$comment",
            "deprecated",
            "discriminator");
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
                        .allMatch(key -> key.equals(keyword) || ANNOTATIONS.contains(key));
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
        for (JsonNode part : Schema.list(schema, "allOf")) {
            all = both(all, of(part, depth + 1));
        }
        for (String keyword : List.of("anyOf", "oneOf")) {
            if (schema.has(keyword)) {
                List<JsonNode> before = all;
                List<List<JsonNode>> branches = Schema.list(schema, keyword)
                        .valueStream()
                        .map(branch -> both(before, of(branch, depth + 1)))
                        .toList();
                if (keyword.equals("oneOf") && !areDisjoint(branches)) {
                    cannotEnforce.accept("a \"oneOf\" whose schemas differ in no type or required constant");
                }
                all = branches.stream().flatMap(List::stream).toList();
            }
        }
        return all;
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
            if (ours.isMissingNode() || ours.equals(theirs) || ANNOTATIONS.contains(key)) {
                merged.set(key, theirs);
            } else if (key.equals("type")) {
                commonTypes(one, other).forEach(merged.putArray(key)::add);
            } else if (key.equals("required")) {
                Stream.concat(ours.valueStream(), theirs.valueStream())
                        .distinct()
                        .forEach(merged.putArray(key)::add);
            } else if (!key.equals("properties")) {
                cannotEnforce.accept("two different \"" + key + "\" for one value");
            }
        });
        if (describesProperties(one) && describesProperties(other)) {
            merged.set("properties", bothsProperties(one, other));
        }
        return merged;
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
                    List<JsonNode> rules = Stream.of(one, other)
                            .map(schema -> schema.path("properties").has(name)
                                    ? schema.get("properties").get(name)
                                    : schema.path("additionalProperties"))
                            .filter(rule -> !rule.isMissingNode())
                            .distinct()
                            .toList();
                    properties.set(
                            name,
                            rules.size() == 1
                                    ? rules.getFirst()
                                    : properties
                                            .objectNode()
                                            .set("allOf", properties.arrayNode().addAll(rules)));
                });
        return properties;
    }

    private static List<String> commonTypes(JsonNode one, JsonNode other) {
        return Schema.TYPES.stream()
                .filter(type -> allows(one, type) && allows(other, type))
                .toList();
    }

    private static boolean allows(JsonNode schema, String type) {
        return !schema.has("type")
                || Schema.types(schema).contains(type)
                || (type.equals("integer") && allows(schema, "number"));
    }

    private boolean areDisjoint(List<List<JsonNode>> branches) {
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
                || listOtherTexts(one, other)
                || (types.equals(List.of("object"))
                        && one.path("required")
                                .valueStream()
                                .map(JsonNode::asText)
                                .anyMatch(name -> other.path("required")
                                                .valueStream()
                                                .anyMatch(theirs ->
                                                        theirs.asText().equals(name))
                                        && listOtherTexts(
                                                one.path("properties").path(name),
                                                other.path("properties").path(name))));
    }

    /** Texts only, since 1 and 1.0 are one value. */
    private boolean listOtherTexts(JsonNode one, JsonNode other) {
        Set<JsonNode> ours = listed(one);
        Set<JsonNode> theirs = listed(other);
        return !ours.isEmpty()
                && !theirs.isEmpty()
                && ours.stream().allMatch(value -> value.isTextual() && !theirs.contains(value));
    }

    private Set<JsonNode> listed(JsonNode schema) {
        spend(schema.path("enum").size());
        return schema.has("const")
                ? Set.of(schema.get("const"))
                : schema.path("enum").valueStream().collect(Collectors.toSet());
    }

    private void spend(int count) {
        steps += count;
        if (steps > MOST_STEPS) {
            throw SchemaException.invalid("combines its parts in too many ways to enforce, or in a circle");
        }
    }
}
