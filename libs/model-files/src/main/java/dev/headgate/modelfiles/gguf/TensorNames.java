package dev.headgate.modelfiles.gguf;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Hugging Face's names for GGUF's tensors. */
final class TensorNames {
    static final String EMBEDDING = "token_embd.weight";
    static final String HEAD = "output.weight";
    static final String ROPE_DIVISORS = "rope_freqs.weight";
    static final String LONG_FACTORS = "rope_factors_long.weight";
    static final String SHORT_FACTORS = "rope_factors_short.weight";

    private static final Pattern IN_LAYER = Pattern.compile("blk\\.(\\d{1,9})\\.((\\w+)(\\.weight|\\.bias)?.*)");

    private static final Map<String, String> OUTSIDE_LAYERS = Map.of(
            EMBEDDING,
            "model.embed_tokens.weight",
            HEAD,
            "lm_head.weight",
            "output_norm.weight",
            "model.norm.weight",
            "per_layer_token_embd.weight",
            "model.embed_tokens_per_layer.weight",
            "per_layer_model_proj.weight",
            "model.per_layer_model_projection.weight",
            "per_layer_proj_norm.weight",
            "model.per_layer_projection_norm.weight");

    /** A name with a suffix is one tensor's. One without is a module's, whose weight and bias keep theirs. */
    private static final Map<String, String> SHARED = Map.ofEntries(
            Map.entry("attn_norm", "input_layernorm"),
            Map.entry("attn_q", "self_attn.q_proj"),
            Map.entry("attn_k", "self_attn.k_proj"),
            Map.entry("attn_v", "self_attn.v_proj"),
            Map.entry("attn_output", "self_attn.o_proj"),
            Map.entry("attn_q_norm", "self_attn.q_norm"),
            Map.entry("attn_k_norm", "self_attn.k_norm"),
            Map.entry("ffn_norm", "post_attention_layernorm"),
            Map.entry("post_attention_norm", "post_attention_layernorm"),
            Map.entry("ffn_gate", "mlp.gate_proj"),
            Map.entry("ffn_up", "mlp.up_proj"),
            Map.entry("ffn_down", "mlp.down_proj"),
            Map.entry("ffn_gate_inp", "mlp.gate"),
            Map.entry("ffn_gate_exps", "mlp.experts.gate_proj"),
            Map.entry("ffn_up_exps", "mlp.experts.up_proj"),
            Map.entry("ffn_gate_up_exps", "mlp.experts.gate_up_proj"),
            Map.entry("ffn_down_exps", "mlp.experts.down_proj"));

    private static final Map<String, String> QWEN35 = Map.ofEntries(
            Map.entry("attn_qkv", "linear_attn.in_proj_qkv"),
            Map.entry("attn_gate", "linear_attn.in_proj_z"),
            Map.entry("attn_qkv_gate", "linear_attn.in_proj_qkvz"),
            Map.entry("ssm_alpha", "linear_attn.in_proj_a"),
            Map.entry("ssm_beta", "linear_attn.in_proj_b"),
            Map.entry("ssm_beta_alpha", "linear_attn.in_proj_ba"),
            Map.entry("ssm_a", "linear_attn.A"),
            Map.entry("ssm_dt.bias", "linear_attn.dt_bias"),
            Map.entry("ssm_conv1d", "linear_attn.conv1d"),
            Map.entry("ssm_norm", "linear_attn.norm"),
            Map.entry("ssm_out", "linear_attn.out_proj"),
            Map.entry("ffn_gate_shexp", "mlp.shared_expert.gate_proj"),
            Map.entry("ffn_up_shexp", "mlp.shared_expert.up_proj"),
            Map.entry("ffn_down_shexp", "mlp.shared_expert.down_proj"),
            Map.entry("ffn_gate_inp_shexp", "mlp.shared_expert_gate"));

    private static final Map<String, String> GEMMA4 = Map.ofEntries(
            Map.entry("ffn_norm", "pre_feedforward_layernorm"),
            Map.entry("pre_ffw_norm_2", "pre_feedforward_layernorm_2"),
            Map.entry("post_ffw_norm", "post_feedforward_layernorm"),
            Map.entry("post_ffw_norm_1", "post_feedforward_layernorm_1"),
            Map.entry("post_ffw_norm_2", "post_feedforward_layernorm_2"),
            Map.entry("layer_output_scale.weight", "layer_scalar"),
            Map.entry("inp_gate", "per_layer_input_gate"),
            Map.entry("proj", "per_layer_projection"),
            Map.entry("post_norm", "post_per_layer_input_norm"),
            Map.entry("ffn_gate_inp", "router.proj"),
            Map.entry("ffn_gate_inp.scale", "router.scale"),
            Map.entry("ffn_down_exps.scale", "router.per_expert_scale"),
            Map.entry("ffn_gate_exps", "experts.gate_proj"),
            Map.entry("ffn_up_exps", "experts.up_proj"),
            Map.entry("ffn_gate_up_exps", "experts.gate_up_proj"),
            Map.entry("ffn_down_exps", "experts.down_proj"));

    private static final Map<String, String> GPT_OSS = Map.ofEntries(
            Map.entry("attn_sinks.weight", "self_attn.sinks"),
            Map.entry("ffn_gate_inp", "mlp.router"),
            Map.entry("ffn_gate_exps.bias", "mlp.experts.gate_proj_bias"),
            Map.entry("ffn_up_exps.bias", "mlp.experts.up_proj_bias"),
            Map.entry("ffn_down_exps.bias", "mlp.experts.down_proj_bias"));

    private static final Map<String, String> PHI3 =
            Map.of("attn_qkv", "self_attn.qkv_proj", "ffn_up", "mlp.gate_up_proj");

    private TensorNames() {}

    static Optional<String> translate(String name, Architecture architecture) {
        Matcher layer = IN_LAYER.matcher(name);
        if (!layer.matches()) {
            return Optional.ofNullable(OUTSIDE_LAYERS.get(name));
        }
        Map<String, String> own = switch (architecture) {
            case QWEN35, QWEN35_MOE -> QWEN35;
            case GEMMA4 -> GEMMA4;
            case GPT_OSS -> GPT_OSS;
            case PHI3 -> PHI3;
            case LLAMA, MISTRAL3, QWEN2, QWEN3, QWEN3_MOE -> Map.of();
        };
        String module = own.getOrDefault(layer.group(3), SHARED.get(layer.group(3)));
        boolean ofModule = module != null && layer.group(2).equals(layer.group(3) + layer.group(4));
        return Optional.ofNullable(own.getOrDefault(layer.group(2), ofModule ? module + layer.group(4) : null))
                .map(inLayer -> "model.layers." + layer.group(1) + "." + inLayer);
    }

    /** Rotary factors are settings, and the layers after the model's own only guess further tokens. */
    static boolean isWeight(String name, int layers, int blocks) {
        Matcher layer = IN_LAYER.matcher(name);
        return layer.matches()
                ? IntStream.range(layers, blocks).noneMatch(guessing -> guessing == Integer.parseInt(layer.group(1)))
                : !List.of(ROPE_DIVISORS, LONG_FACTORS, SHORT_FACTORS).contains(name);
    }

    static boolean isQueryOrKey(String name) {
        return name.contains(".attn_q.") || name.contains(".attn_k.");
    }
}
