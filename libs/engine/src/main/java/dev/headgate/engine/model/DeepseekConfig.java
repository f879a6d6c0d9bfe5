package dev.headgate.engine.model;

import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.SparseShape.Reach;
import dev.headgate.runtime.StreamOperations;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;

/** The dimensions of a DeepSeek-V4 model, from the keys of the published config.json or from those that transformers saves. */
record DeepseekConfig(
        int vocabulary,
        int contextLength,
        int hidden,
        float normEpsilon,
        boolean tiedEmbeddings,
        SparseShape cache,
        Streams streams,
        Attention attention,
        Experts experts,
        Encodings encodings) {
    /** Entries and experts are numbered in floats. */
    private static final int MAX_NUMBER = 1 << 24;

    private static final int MAX_RATIO = 256;
    private static final int MAX_WINDOW = 1 << 16;
    private static final int MAX_EXPERTS_PER_TOKEN = 64;

    record Streams(int count, int iterations, float epsilon) {}

    /** A layer with only a window has frequencies of its own. */
    record Attention(
            int heads,
            int queryRank,
            int groups,
            int groupRank,
            int indexHeads,
            int chosen,
            Rope windowRope,
            Rope compressedRope) {}

    /** @param byToken for each layer, whether the token's id picks the experts */
    record Experts(int count, int perToken, int intermediate, float totalWeight, float limit, List<Boolean> byToken) {}

    /** @param plain for what must not be quantised, {@code small} for what is not in the release */
    record Encodings(Encoding plain, Encoding small, Encoding large, Encoding experts) {}

    static DeepseekConfig read(ModelConfig config, ElementType entryType, ElementType keyType) {
        require(config.positiveInt("num_key_value_heads", 1) == 1, "num_key_value_heads must be 1");
        require(config.count("n_shared_experts", 1) == 1, "n_shared_experts must be 1");
        require(
                !config.flag("attention_bias", false) && !config.flag("mlp_bias", false),
                "attention_bias and mlp_bias must be false");
        require(
                config.text("scoring_func", "sqrtsoftplus").equals("sqrtsoftplus"),
                "scoring_func must be sqrtsoftplus");
        require(config.flag("norm_topk_prob", true), "norm_topk_prob must be true");
        require(config.text("topk_method", "noaux_tc").equals("noaux_tc"), "topk_method must be noaux_tc");
        require(config.contextLength() <= MAX_NUMBER, "max_position_embeddings must be at most " + MAX_NUMBER);
        int streams = config.positiveInt("hc_mult", 4);
        require(streams <= StreamOperations.MAX_STREAMS, "hc_mult must be at most " + StreamOperations.MAX_STREAMS);
        SparseShape cache = cache(config, entryType, keyType);
        require(
                cache.tailBytes() <= Integer.MAX_VALUE,
                "sliding_window is too long: a sequence's window state would pass 2 GiB");
        return new DeepseekConfig(
                config.vocabSize(),
                config.contextLength(),
                config.width("hidden_size"),
                (float) config.number("rms_norm_eps", 1e-6),
                config.flag("tie_word_embeddings", false),
                cache,
                new Streams(
                        streams, config.positiveInt("hc_sinkhorn_iters", 20), (float) config.number("hc_eps", 1e-6)),
                attention(config, cache),
                experts(config, cache.layers().size()),
                encodings(config));
    }

    private static SparseShape cache(ModelConfig config, ElementType entryType, ElementType keyType) {
        int headSize = config.positiveInt("head_dim");
        int keySize = config.positiveInt("index_head_dim");
        int ropeSize = config.has("partial_rotary_factor")
                ? (int) (headSize * config.number("partial_rotary_factor"))
                : config.positiveInt("qk_rope_head_dim");
        require(
                headSize % 2 == 0 && headSize <= SparseShape.MAX_HEAD_SIZE,
                "head_dim must be even, and at most " + SparseShape.MAX_HEAD_SIZE);
        require(keySize <= SparseShape.MAX_KEY_SIZE, "index_head_dim must be at most " + SparseShape.MAX_KEY_SIZE);
        require(
                ropeSize > 0 && ropeSize % 2 == 0 && ropeSize <= Math.min(headSize, keySize),
                "qk_rope_head_dim (" + ropeSize + ") must be even, and at most head_dim and index_head_dim");
        return new SparseShape(
                reaches(config),
                config.upTo("sliding_window", MAX_WINDOW),
                headSize,
                ropeSize,
                keySize,
                ratio(config, "compressed_sparse_attention", "compress_rate_csa", 4),
                ratio(config, "heavily_compressed_attention", "compress_rate_hca", 128),
                entryType,
                keyType);
    }

    private static int ratio(ModelConfig config, String layerType, String olderKey, int published) {
        int saved = config.section("compress_rates")
                .map(rates -> rates.positiveInt(layerType, published))
                .orElse(published);
        int ratio = config.positiveInt(olderKey, saved);
        require(ratio <= MAX_RATIO, "the compression rate of " + layerType + " must be at most " + MAX_RATIO);
        return ratio;
    }

    private static List<Reach> reaches(ModelConfig config) {
        String key = config.has("layer_types") ? "layer_types" : "compress_ratios";
        List<String> kinds = config.has("layer_types")
                ? config.texts(key)
                : config.counts(key).stream().map(String::valueOf).toList();
        return perLayer(key, kinds, config.parts("num_hidden_layers"), kind -> switch (kind) {
            case "0", "sliding_attention" -> Reach.WINDOW;
            case "4", "compressed_sparse_attention" -> Reach.INDEXED;
            case "128", "heavily_compressed_attention" -> Reach.POOLED;
            default -> throw unknown(key, kind);
        });
    }

    private static Attention attention(ModelConfig config, SparseShape cache) {
        int heads = config.parts("num_attention_heads");
        int groups = config.parts("o_groups");
        require(heads * cache.headSize() % groups == 0, "o_groups must divide num_attention_heads times head_dim");
        Optional<ModelConfig> saved = config.section("rope_parameters").filter(rope -> rope.has("compress"));
        Optional<ModelConfig> main = saved.flatMap(rope -> rope.section("main"));
        Optional<ModelConfig> compress = saved.flatMap(rope -> rope.section("compress"));
        Optional<ModelConfig> scaling =
                compress.or(() -> config.section("rope_scaling")).or(() -> config.section("rope_parameters"));
        Rope window = Rope.of(main, theta(main, config.number("rope_theta", 10_000)), cache.ropeSize(), config);
        Rope compressed = Rope.of(
                scaling, theta(compress, config.number("compress_rope_theta", 160_000)), cache.ropeSize(), config);
        // The published keys leave YaRN's amplitude out without saying so.
        double amplitude = saved.isPresent()
                ? compressed.amplitude()
                : scaling.orElse(config).number("attention_factor", 1);
        require(amplitude == 1 && window.amplitude() == 1, "RoPE's attention_factor must be 1");
        return new Attention(
                heads,
                config.width("q_lora_rank"),
                groups,
                config.width("o_lora_rank"),
                config.parts("index_n_heads"),
                Math.min(config.positiveInt("index_topk"), Math.ceilDiv(config.contextLength(), cache.indexedRatio())),
                window,
                compressed);
    }

    private static double theta(Optional<ModelConfig> section, double fallback) {
        return section.map(rope -> rope.number("rope_theta", fallback)).orElse(fallback);
    }

    private static Experts experts(ModelConfig config, int layers) {
        int count = config.parts("n_routed_experts");
        int perToken = config.upTo("num_experts_per_tok", MAX_EXPERTS_PER_TOKEN);
        require(perToken <= count, "num_experts_per_tok must be at most n_routed_experts");
        int hashLayers = config.count("num_hash_layers", 3);
        List<Boolean> byToken = config.has("mlp_layer_types")
                ? perLayer("mlp_layer_types", config.texts("mlp_layer_types"), layers, kind -> switch (kind) {
                    case "hash_moe" -> true;
                    case "moe" -> false;
                    default -> throw unknown("mlp_layer_types", kind);
                })
                : IntStream.range(0, layers)
                        .mapToObj(layer -> layer < hashLayers)
                        .toList();
        float limit = (float) config.number("swiglu_limit", 10);
        return new Experts(
                count,
                perToken,
                config.width("moe_intermediate_size"),
                (float) config.number("routed_scaling_factor", 1.5),
                limit > 0 ? limit : Float.POSITIVE_INFINITY,
                byToken);
    }

    private static Encodings encodings(ModelConfig config) {
        Encoding plain = Encoding.plain(config);
        Optional<ModelConfig> quantization = config.section("quantization_config");
        String method =
                quantization.map(section -> section.text("quant_method", "fp8")).orElse("fp8");
        require(method.equals("fp8"), "quant_method " + method + " is not supported, only fp8");
        List<Integer> size = quantization
                .map(section -> section.counts("weight_block_size"))
                .filter(list -> !list.isEmpty())
                .orElse(List.of(128, 128));
        require(
                size.size() == 2 && !size.contains(0) && size.getLast() % Packing.GROUP == 0,
                "weight_block_size must be rows and columns, the columns a multiple of " + Packing.GROUP);
        var tile = new Encoding.Tile(size.getFirst(), size.getLast());
        var large = new Encoding(quantization.isPresent() ? TensorType.F8_E4M3 : plain.type(), tile);
        String experts = quantization.isPresent() ? config.text("expert_dtype", "fp8") : "fp8";
        boolean fp4 = experts.equals("fp4");
        require(fp4 || experts.equals("fp8"), "expert_dtype must be fp4 or fp8");
        return new Encodings(
                plain, new Encoding(plain.type(), tile), large, fp4 ? new Encoding(TensorType.I8, tile) : large);
    }

    /** Items past the last layer are for multi-token prediction, which is not run. */
    private static <T> List<T> perLayer(String key, List<String> kinds, int layers, Function<String, T> meaning) {
        require(kinds.size() >= layers, key + " has " + kinds.size() + " items for " + layers + " layers");
        return kinds.stream().limit(layers).map(meaning).toList();
    }

    private static ModelFileException unknown(String key, String kind) {
        return new ModelFileException(
                "config.json: " + key + " has " + kind + ", which is no kind of DeepSeek-V4 layer");
    }

    private static void require(boolean condition, String rule) {
        if (!condition) {
            throw new ModelFileException("config.json: " + rule);
        }
    }
}
