package dev.headgate.modelfiles.gguf;

import static dev.headgate.modelfiles.gguf.GgufException.quote;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What each of GGUF's architectures adds to the settings that all have. */
enum Architecture {
    LLAMA("llama", "llama"),
    MISTRAL3("mistral3", "llama"),
    QWEN2("qwen2", "qwen2"),
    QWEN3("qwen3", "qwen3"),
    QWEN3_MOE("qwen3moe", "qwen3_moe"),
    QWEN35("qwen35", "qwen3_5"),
    QWEN35_MOE("qwen35moe", "qwen3_5_moe"),
    GEMMA4("gemma4", "gemma4"),
    GPT_OSS("gpt-oss", "gpt_oss"),
    PHI3("phi3", "phi3");

    private static final String WINDOW = "attention.sliding_window";
    private static final String ROTATED = "rope.dimension_count";

    private final String ownName;
    final String modelType;

    Architecture(String ownName, String modelType) {
        this.ownName = ownName;
        this.modelType = modelType;
    }

    static Architecture of(Keys keys) {
        return Stream.of(values())
                .filter(known -> known.ownName.equals(keys.architecture()))
                .findFirst()
                .orElseThrow(() -> keys.unsupported(
                        "the architecture " + quote(keys.architecture()),
                        Stream.of(values())
                                .map(known -> known.ownName)
                                .collect(Collectors.joining(", ", "from GGUF, Headgate runs ", ""))));
    }

    void describe(Keys keys, ObjectNode config) {
        int rotated = keys.headSize();
        if (this == QWEN35 || this == QWEN35_MOE || this == PHI3) {
            rotated = keys.width(ROTATED, rotated);
            // Half a channel more, so that rounding down gives the count back.
            config.put("partial_rotary_factor", (rotated + 0.5) / keys.headSize());
        }
        keys.require(ROTATED, rotated);
        RopeScaling.describe(keys, config, rotated, this != GPT_OSS);
        switch (this) {
            case LLAMA, MISTRAL3, QWEN2, QWEN3 -> requirePlain(keys);
            case QWEN3_MOE -> describeExperts(keys, config).put("norm_topk_prob", true);
            case QWEN35 -> describeDeltaNet(keys, config);
            case QWEN35_MOE ->
                describeDeltaNet(
                        keys,
                        describeExperts(keys, config)
                                .put(
                                        "shared_expert_intermediate_size",
                                        keys.width("expert_shared_feed_forward_length")));
            case GEMMA4 -> describeGemma(keys, config);
            case GPT_OSS ->
                config.put("num_local_experts", keys.parts("expert_count"))
                        .put("num_experts_per_tok", keys.parts("expert_used_count"))
                        .put("sliding_window", keys.width(WINDOW));
            case PHI3 -> config.put("sliding_window", keys.count(WINDOW) == 0 ? Integer.MAX_VALUE : keys.count(WINDOW));
        }
    }

    private static void requirePlain(Keys keys) {
        keys.require("attention.temperature_scale", 0);
        if (keys.count("expert_count") > 0) {
            throw keys.unsupported(
                    "a mixture of " + keys.count("expert_count") + " experts",
                    "Headgate runs only dense models of this architecture");
        }
        if (keys.count(WINDOW) > 0 && keys.count(WINDOW) < keys.count("context_length")) {
            throw keys.unsupported("sliding-window attention", "choose a model without it");
        }
    }

    private static ObjectNode describeExperts(Keys keys, ObjectNode config) {
        return config.put("num_experts", keys.parts("expert_count"))
                .put("num_experts_per_tok", keys.parts("expert_used_count"))
                .put("moe_intermediate_size", keys.width("expert_feed_forward_length"));
    }

    private static void describeDeltaNet(Keys keys, ObjectNode config) {
        int valueHeads = keys.parts("ssm.time_step_rank");
        config.put("linear_conv_kernel_dim", keys.parts("ssm.conv_kernel"))
                .put("linear_key_head_dim", keys.width("ssm.state_size"))
                .put("linear_num_key_heads", keys.parts("ssm.group_count"))
                .put("linear_num_value_heads", valueHeads)
                .put("linear_value_head_dim", keys.width("ssm.inner_size") / valueHeads)
                .put("full_attention_interval", keys.width("full_attention_interval", 4));
        if (keys.has("attention.recurrent_layers")) {
            describeLayers(keys.flagsOfLayers("attention.recurrent_layers"), "linear_attention", config);
        }
    }

    /** The plain keys are those of the full layers, and the windows' end in {@code _swa}. */
    private static void describeGemma(Keys keys, ObjectNode config) {
        List<Boolean> sliding = keys.flagsOfLayers("attention.sliding_window_pattern");
        int firstFull = Math.max(sliding.indexOf(false), 0);
        int narrow = keys.width("attention.key_length_swa");
        keys.require("attention.value_length_swa", narrow);
        keys.require("rope.dimension_count_swa", narrow);
        describeLayers(sliding, "sliding_attention", config);
        config.put("head_dim", narrow)
                .put("global_head_dim", keys.headSize())
                .put(
                        "num_key_value_heads",
                        keys.widthOfLayer("attention.head_count_kv", Math.max(sliding.indexOf(true), 0)))
                .put("num_global_key_value_heads", keys.widthOfLayer("attention.head_count_kv", firstFull))
                .put("attention_k_eq_v", !keys.tensors().containsKey("blk." + firstFull + ".attn_v.weight"))
                .put("sliding_window", keys.width(WINDOW))
                .put("num_kv_shared_layers", keys.count("attention.shared_kv_layers"))
                .put("hidden_size_per_layer_input", keys.count("embedding_length_per_layer_input"))
                .put(
                        "use_double_wide_mlp",
                        keys.widthOfLayer("feed_forward_length", keys.layers() - 1)
                                != keys.widthOfLayer("feed_forward_length", 0));
        if (keys.has("final_logit_softcapping")) {
            config.put("final_logit_softcapping", keys.positive("final_logit_softcapping"));
        }
        if (keys.count("expert_count") > 0) {
            describeExperts(keys, config)
                    .put("enable_moe_block", true)
                    .put("top_k_experts", keys.parts("expert_used_count"));
        }
        ObjectNode full = config.objectNode();
        if (config.remove("rope_scaling") instanceof ObjectNode scaling) {
            full.setAll(scaling);
        }
        full.set("rope_theta", config.remove("rope_theta"));
        full.set("rope_frequency_divisors", config.remove("rope_frequency_divisors"));
        ObjectNode byLayerType = config.putObject("rope_parameters");
        byLayerType.set("full_attention", full);
        byLayerType.putObject("sliding_attention").put("rope_theta", keys.positive("rope.freq_base_swa", 1e4));
    }

    private static void describeLayers(List<Boolean> flags, String flagged, ObjectNode config) {
        ArrayNode types = config.putArray("layer_types");
        flags.forEach(flag -> types.add(flag ? flagged : "full_attention"));
    }
}
