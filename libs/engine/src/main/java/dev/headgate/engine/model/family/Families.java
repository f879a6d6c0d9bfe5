package dev.headgate.engine.model.family;

import dev.headgate.engine.model.DeepseekModel;
import dev.headgate.engine.model.Model;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.runtime.ElementType;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The families that Headgate runs, by their {@code model_type}. A new one is a file and a line here. */
public final class Families {
    interface Family {
        Model read(ModelConfig config, ElementType cacheType);
    }

    private static final String DEEPSEEK = "deepseek_v4";

    /** A multimodal wrapper is listed under its own type, and under that of its text model. */
    private static final Map<String, Family> BY_TYPE = Map.ofEntries(
            Map.entry("llama", Llama::read),
            Map.entry("qwen2", Qwen::readQwen2),
            Map.entry("qwen3", Qwen::readQwen3),
            Map.entry("qwen3_moe", Qwen::readQwen3Moe),
            Map.entry("qwen3_5", Qwen35::readDense),
            Map.entry("qwen3_5_text", Qwen35::readDense),
            Map.entry("qwen3_5_moe", Qwen35::readMoe),
            Map.entry("qwen3_5_moe_text", Qwen35::readMoe),
            Map.entry("gemma4", Gemma4::read),
            Map.entry("gemma4_text", Gemma4::read),
            Map.entry("gemma4_unified", Gemma4::read),
            Map.entry("gemma4_unified_text", Gemma4::read),
            Map.entry("gpt_oss", GptOss::read),
            Map.entry("mistral", Mistral::read),
            Map.entry("mistral3", Mistral::read),
            Map.entry("phi3", Phi3::read));

    private Families() {}

    /** @throws ModelFileException if Headgate cannot run this model as it was trained */
    public static Model read(ModelConfig config, ElementType cacheType, ElementType indexKeyType) {
        String type = config.modelType();
        List<String> architectures = config.texts("architectures");
        // Only DeepSeek-V4 has a use for the type of an indexer's keys.
        Family family = type.equals(DEEPSEEK)
                ? (own, cache) -> DeepseekModel.read(own, cache, indexKeyType)
                : BY_TYPE.get(type);
        if (family == null
                || !architectures.stream().allMatch(name -> name.matches(".*For(CausalLM|ConditionalGeneration)"))) {
            String known = Stream.concat(BY_TYPE.keySet().stream(), Stream.of(DEEPSEEK))
                    .filter(name -> !name.endsWith("_text"))
                    .sorted()
                    .collect(Collectors.joining(", "));
            throw new ModelFileException("unsupported architecture: model_type " + type + ", " + architectures
                    + "; Headgate runs causal language models of type " + known);
        }
        return family.read(config, cacheType);
    }
}
