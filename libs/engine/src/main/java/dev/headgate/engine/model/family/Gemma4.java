package dev.headgate.engine.model.family;

import dev.headgate.engine.model.ConfigChecks;
import dev.headgate.engine.model.Model;
import dev.headgate.engine.model.Rope;
import dev.headgate.engine.model.layer.Decoder;
import dev.headgate.engine.model.layer.DecoderLayer;
import dev.headgate.engine.model.layer.DecoderModel;
import dev.headgate.engine.model.layer.Experts;
import dev.headgate.engine.model.layer.GatedMlp;
import dev.headgate.engine.model.layer.Heads;
import dev.headgate.engine.model.layer.SelfAttention;
import dev.headgate.engine.model.layer.SelfAttention.Trait;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Gating;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;

/** Mostly windows, with a layer of fewer and wider heads after every few. {@link GemmaWiring} joins them. */
final class Gemma4 {
    private Gemma4() {}

    static Model read(ModelConfig config, ElementType cacheType) {
        Decoder decoder = Decoder.read(config, 1e-6, 0, true);
        var checks = new ConfigChecks(config)
                .oneOf("hidden_activation", "gelu_pytorch_tanh")
                .oneOf("use_bidirectional_attention", "vision")
                .flag("attention_bias", false)
                .absent("attn_logit_softcapping");
        List<Boolean> full = checks.fullLayers("sliding_attention", 6);
        int unshared = decoder.layers() - config.count("num_kv_shared_layers", 0);
        checks.require(
                unshared > 0 && full.subList(0, unshared).containsAll(full),
                "num_kv_shared_layers must leave a layer of each type its own keys");
        int perLayerWidth =
                config.count("hidden_size_per_layer_input", 0) == 0 ? 0 : config.parts("hidden_size_per_layer_input");
        checks.require(
                perLayerWidth == 0
                        || config.positiveInt("vocab_size_per_layer_input", decoder.vocabulary())
                                == decoder.vocabulary(),
                "vocab_size_per_layer_input must equal vocab_size");

        Heads narrow = Heads.read(config, 256);
        boolean keysAsValues = config.flag("attention_k_eq_v", false);
        Heads wide = config.has("per_layer_config")
                ? listedHeads(config, full, narrow)
                : Heads.read(
                        config,
                        keysAsValues ? "num_global_key_value_heads" : "num_key_value_heads",
                        narrow.kv(),
                        "global_head_dim",
                        512);
        SelfAttention windowed = attention(config, "sliding_attention", narrow)
                .sliding(config.width("sliding_window"))
                .with(Trait.RING);
        SelfAttention global = attention(config, "full_attention", wide).with(Trait.KEYS_AS_VALUES, keysAsValues);

        int width = config.width("intermediate_size");
        int sharedWidth = config.flag("use_double_wide_mlp", false) ? 2 * width : width;
        Experts experts = config.flag("enable_moe_block", false) ? experts(config) : null;
        IntFunction<DecoderLayer> blocks = i -> {
            var mlp = new GatedMlp(
                    "mlp.", "intermediate_size", i < unshared ? width : sharedWidth, Gating.GELU, false, false);
            return new DecoderLayer(
                    (full.get(i) ? global : windowed).with(Trait.SHARED_KV, i >= unshared),
                    experts == null ? mlp : new GemmaExperts(mlp, experts));
        };
        float cap = (float) config.number("final_logit_softcapping", Double.POSITIVE_INFINITY);
        checks.require(cap > 0, "final_logit_softcapping must be positive");
        return new DecoderModel(decoder, blocks, new GemmaWiring(perLayerWidth, cap), cacheType);
    }

    /** transformers saves the full layers' heads layer by layer. */
    private static Heads listedHeads(ModelConfig config, List<Boolean> full, Heads narrow) {
        ModelConfig listed = config.section("per_layer_config").orElseThrow();
        var checks = new ConfigChecks(config);
        List<Heads> heads = new ArrayList<>(Collections.nCopies(full.size(), narrow));
        for (String key : listed.keys()) {
            checks.require(
                    key.matches("\\d{1,4}") && Integer.parseInt(key) < full.size(),
                    "per_layer_config has no layer " + key);
            ModelConfig layer = listed.section(key).orElse(listed);
            checks.require(
                    List.of("head_dim", "num_key_value_heads").containsAll(layer.keys()),
                    "per_layer_config may set only head_dim and num_key_value_heads");
            heads.set(
                    Integer.parseInt(key),
                    new Heads(
                                    narrow.queries(),
                                    layer.positiveInt("num_key_value_heads", narrow.kv()),
                                    layer.positiveInt("head_dim", narrow.size()))
                            .checked(config, "num_key_value_heads"));
        }
        Heads wide = heads.get(Math.max(0, full.indexOf(true)));
        checks.require(
                heads.equals(full.stream().map(isFull -> isFull ? wide : narrow).toList()),
                "per_layer_config must treat all full layers alike, and no others");
        return wide;
    }

    private static SelfAttention attention(ModelConfig config, String layerType, Heads heads) {
        return new SelfAttention(heads, Rope.ofLayers(config, layerType, heads.size()))
                .with(Trait.HEAD_NORMS)
                .with(Trait.UNIT_VALUES);
    }

    private static Experts experts(ModelConfig config) {
        int count = config.parts("num_experts");
        int width = config.width(
                config.has("moe_intermediate_size") ? "moe_intermediate_size" : "expert_intermediate_size");
        return new Experts(
                "experts.",
                "router.proj",
                "num_experts",
                count,
                config.upTo("top_k_experts", count),
                width,
                Gating.GELU,
                true,
                false);
    }
}
