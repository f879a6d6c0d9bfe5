package dev.headgate.modelfiles.gguf;

import static dev.headgate.modelfiles.gguf.GgufException.quote;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;

/** Writes how a file stretches its rotary frequencies, as {@code config.json} would. */
final class RopeScaling {
    private RopeScaling() {}

    /** @param truncates whether YaRN rounds the ends of its ramp, for a file that does not say */
    static void describe(Keys keys, ObjectNode config, int rotated, boolean truncates) {
        if (keys.tensors().containsKey(TensorNames.LONG_FACTORS)) {
            describeLongRope(keys, config.putObject("rope_scaling"), rotated / 2);
            return;
        }
        String type = keys.metadata().text(keys.full("rope.scaling.type"), "linear");
        if (!List.of("none", "linear", "yarn").contains(type)) {
            throw keys.unsupported(
                    "RoPE scaling " + quote(type), "Headgate has linear and yarn, and longrope with its factors");
        }
        keys.require("rope.scaling.attn_factor", 1);
        // These stand in for the keys of llama3 scaling, and for Gemma's pairs that do not turn.
        if (keys.tensors().containsKey(TensorNames.ROPE_DIVISORS)) {
            keys.copyDivisors(TensorNames.ROPE_DIVISORS, rotated / 2, config.putArray("rope_frequency_divisors"));
        }
        String factor = keys.has("rope.scaling.factor") ? "rope.scaling.factor" : "rope.scale_linear";
        if (type.equals("none") || keys.metadata().number(keys.full(factor), 0) == 0) {
            return;
        }
        ObjectNode scaling =
                config.putObject("rope_scaling").put("rope_type", type).put("factor", keys.positive(factor));
        if (type.equals("yarn")) {
            describeYarn(keys, scaling, truncates);
        }
    }

    private static void describeLongRope(Keys keys, ObjectNode scaling, int pairs) {
        scaling.put("rope_type", "longrope")
                .put("original_max_position_embeddings", keys.width("rope.scaling.original_context_length"))
                .put("attention_factor", keys.positive("rope.scaling.attn_factor", 1));
        keys.copyDivisors(TensorNames.LONG_FACTORS, pairs, scaling.putArray("long_factor"));
        keys.copyDivisors(TensorNames.SHORT_FACTORS, pairs, scaling.putArray("short_factor"));
    }

    private static void describeYarn(Keys keys, ObjectNode scaling, boolean truncates) {
        keys.require("rope.scaling.yarn_ext_factor", 1);
        keys.require("rope.scaling.yarn_log_multiplier", 0);
        if (keys.has("rope.scaling.original_context_length")) {
            scaling.put(
                    "original_max_position_embeddings",
                    keys.metadata().integer(keys.full("rope.scaling.original_context_length"), 1, Integer.MAX_VALUE));
        }
        scaling.put("truncate", keys.metadata().flag(keys.full("rope.scaling.yarn_truncate"), truncates));
        Map.of("attn_factor", "attention_factor", "beta_fast", "beta_fast", "beta_slow", "beta_slow")
                .forEach((own, theirs) -> {
                    if (keys.has("rope.scaling.yarn_" + own)) {
                        scaling.put(theirs, keys.positive("rope.scaling.yarn_" + own));
                    }
                });
    }
}
