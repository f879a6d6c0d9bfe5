package dev.headgate.engine.model;

import dev.headgate.engine.model.CheckpointTensors.View;
import dev.headgate.modelfiles.TensorInfo;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Gives a DeepSeek-V4 checkpoint's tensors their published names. Transformers saves either its own modules' names, with
 * the experts stacked, or by default a mixture of those and the published ones.
 */
final class DeepseekNames {
    private record Renaming(Pattern from, String to) {
        Renaming(String from, String to) {
            this(Pattern.compile(from), to);
        }
    }

    /** In order. */
    private static final List<Renaming> RENAMINGS = List.of(
            new Renaming("^model\\.", ""),
            new Renaming("^embed_tokens\\.", "embed."),
            new Renaming("^lm_head\\.", "head."),
            new Renaming("^hc_head\\.hc_", "hc_head_"),
            new Renaming("\\.(attn|ffn)_hc\\.", ".hc_$1_"),
            new Renaming("\\.input_layernorm\\.", ".attn_norm."),
            new Renaming("\\.post_attention_layernorm\\.", ".ffn_norm."),
            new Renaming("\\.self_attn\\.", ".attn."),
            new Renaming("\\.sinks$", ".attn_sink"),
            new Renaming("\\.q_a_norm\\.", ".q_norm."),
            new Renaming("\\.attn\\.norm\\.", ".attn.kv_norm."),
            new Renaming("\\.([qo])_([ab])_proj\\.", ".w$1_$2."),
            new Renaming("\\.compressor\\.indexer\\.(?:scorer\\.)?(weights_proj|wq_b)\\.", ".indexer.$1."),
            new Renaming("\\.compressor\\.indexer\\.", ".indexer.compressor."),
            new Renaming("\\.compressor\\.kv_norm\\.", ".compressor.norm."),
            new Renaming("\\.compressor\\.gate_proj\\.", ".compressor.wgate."),
            new Renaming("\\.position_bias$", ".ape"),
            new Renaming("\\.kv_proj\\.", ".wkv."),
            new Renaming("\\.mlp\\.", ".ffn."),
            new Renaming("\\.e_score_correction_bias$", ".bias"),
            new Renaming("\\.gate_proj\\.", ".w1."),
            new Renaming("\\.down_proj\\.", ".w2."),
            new Renaming("\\.up_proj\\.", ".w3."),
            new Renaming("\\.weight_scale_inv$", ".scale"));

    private DeepseekNames() {}

    static Stream<View> views(TensorInfo tensor) {
        String name = tensor.name();
        for (Renaming renaming : RENAMINGS) {
            name = renaming.from().matcher(name).replaceFirst(renaming.to());
        }
        if (tensor.shape().size() == 3 && name.endsWith(".experts.gate_up_proj")) {
            return View.unstack(tensor, name.replace("gate_up_proj", ""), List.of("w1.weight", "w3.weight"));
        }
        if (tensor.shape().size() == 3 && name.endsWith(".experts.down_proj")) {
            return View.unstack(tensor, name.replace("down_proj", ""), List.of("w2.weight"));
        }
        return Stream.of(View.whole(name, tensor));
    }
}
