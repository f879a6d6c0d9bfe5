package dev.headgate.modelfiles.gguf;

import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Hugging Face's names for GGUF's tensors. */
final class TensorNames {
    static final String EMBEDDING = "token_embd.weight";
    static final String HEAD = "output.weight";
    static final String ROPE_DIVISORS = "rope_freqs.weight";

    private static final Pattern IN_LAYER = Pattern.compile("blk\\.(\\d{1,9})\\.(\\w+)\\.(weight|bias)");
    private static final Map<String, String> OUTSIDE_LAYERS = Map.of(
            EMBEDDING, "model.embed_tokens.weight", HEAD, "lm_head.weight", "output_norm.weight", "model.norm.weight");
    private static final Map<String, String> MODULES = Map.ofEntries(
            Map.entry("attn_norm", "input_layernorm"),
            Map.entry("attn_q", "self_attn.q_proj"),
            Map.entry("attn_k", "self_attn.k_proj"),
            Map.entry("attn_v", "self_attn.v_proj"),
            Map.entry("attn_output", "self_attn.o_proj"),
            Map.entry("attn_q_norm", "self_attn.q_norm"),
            Map.entry("attn_k_norm", "self_attn.k_norm"),
            Map.entry("ffn_norm", "post_attention_layernorm"),
            Map.entry("ffn_gate", "mlp.gate_proj"),
            Map.entry("ffn_up", "mlp.up_proj"),
            Map.entry("ffn_down", "mlp.down_proj"));

    private TensorNames() {}

    static Optional<String> translate(String name) {
        Matcher layer = IN_LAYER.matcher(name);
        return layer.matches()
                ? Optional.ofNullable(MODULES.get(layer.group(2)))
                        .map(module -> "model.layers." + layer.group(1) + "." + module + "." + layer.group(3))
                : Optional.ofNullable(OUTSIDE_LAYERS.get(name));
    }

    static boolean isQueryOrKey(String name) {
        return name.contains(".attn_q.") || name.contains(".attn_k.");
    }
}
