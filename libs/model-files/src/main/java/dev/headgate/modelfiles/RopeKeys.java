package dev.headgate.modelfiles;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.function.Consumer;

/**
 * Settles the RoPE keys of a {@code config.json} that spreads them over several places. Afterwards the scaling is in
 * {@code rope_scaling} or else {@code rope_parameters}, and what that section lacks is at the top.
 *
 * <p>The result is what a fingerprint covers, so a config that already reads that way must be left exactly as it is.
 */
final class RopeKeys {
    private static final String SCALING = "rope_scaling";
    private static final String PARAMETERS = "rope_parameters";
    private static final String THETA = "rope_theta";
    private static final String TRAINED_LENGTH = "original_max_position_embeddings";

    private final ObjectNode config;
    private final Consumer<String> warn;

    private RopeKeys(ObjectNode config, Consumer<String> warn) {
        this.config = config;
        this.warn = warn;
    }

    static void settle(ObjectNode config, Consumer<String> warn) {
        // These have two RoPEs, each with keys of its own.
        if (!config.path("model_type").asText().matches("deepseek_v4|gemma4.*")) {
            new RopeKeys(config, warn).settle();
        }
    }

    private void settle() {
        if (config.path(PARAMETERS).get("full_attention") instanceof ObjectNode forEveryLayer) {
            config.set(PARAMETERS, forEveryLayer);
        }
        if (config.get(SCALING) instanceof ObjectNode scaling
                && config.get(PARAMETERS) instanceof ObjectNode parameters) {
            if (scaling.isEmpty()) {
                config.remove(SCALING);
            } else {
                inherit(scaling, parameters);
            }
        }
        String name = config.hasNonNull(SCALING) ? SCALING : PARAMETERS;
        if (config.get(name) instanceof ObjectNode section) {
            settleSection(name, section);
        }
    }

    /** Model cards say to add {@code rope_scaling}, though transformers 5 saves the base only in {@code rope_parameters}. */
    private void inherit(ObjectNode scaling, ObjectNode parameters) {
        inherit(scaling, parameters, THETA, 10_000);
        inherit(scaling, parameters, "partial_rotary_factor", 1);
        if (!type(parameters).equals("default")
                && (!type(parameters).equals(type(scaling))
                        || differ(parameters.path("factor"), scaling.path("factor")))) {
            warn.accept(SCALING + " and " + PARAMETERS + " give different scalings; using " + SCALING);
        }
    }

    private void inherit(ObjectNode scaling, ObjectNode parameters, String key, double byDefault) {
        JsonNode given = scaling.hasNonNull(key) ? scaling.path(key) : config.path(key);
        if (differ(given, parameters.path(key))) {
            conflict(key, given, PARAMETERS + "." + key, parameters.path(key));
        } else if (!given.isNumber() && parameters.path(key).asDouble(byDefault) != byDefault) {
            config.set(key, parameters.get(key));
        }
    }

    private void settleSection(String name, ObjectNode section) {
        if (differ(section.path(THETA), config.path(THETA))) {
            conflict(name + "." + THETA, section.path(THETA), THETA, config.path(THETA));
        }
        if (section.hasNonNull("type") && !section.path("type").asText().equals(type(section))) {
            conflict(name + ".rope_type", section.path("rope_type"), name + ".type", section.path("type"));
        }
        if (type(section).equals("default") && section.path("factor").asDouble(1) != 1) {
            warn.accept(name + " has a factor but names no scaling in rope_type, so the factor is ignored");
        }
        if (type(section).equals("yarn") && section.hasNonNull("attn_factor")) {
            warn.accept(name + ".attn_factor is ignored, as in transformers; attention_factor sets YaRN's amplitude");
        }
        if (List.of("llama3", "yarn").contains(type(section))) {
            JsonNode own = section.path(TRAINED_LENGTH);
            JsonNode outer = config.path(TRAINED_LENGTH);
            if (differ(outer, own)) {
                conflict(TRAINED_LENGTH, outer, name + "." + TRAINED_LENGTH, own);
            }
            if (differ(outer, own.isNumber() ? own : config.path("max_position_embeddings"))) {
                section.set(TRAINED_LENGTH, outer);
            }
        }
    }

    private void conflict(String usedKey, JsonNode used, String otherKey, JsonNode other) {
        warn.accept("%s is %s, but %s is %s; using %s".formatted(usedKey, used, otherKey, other, used));
    }

    private static String type(JsonNode section) {
        return section.path("rope_type").asText(section.path("type").asText("default"));
    }

    private static boolean differ(JsonNode one, JsonNode other) {
        return one.isNumber() && other.isNumber() && one.doubleValue() != other.doubleValue();
    }
}
