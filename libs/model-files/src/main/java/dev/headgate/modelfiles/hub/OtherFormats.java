package dev.headgate.modelfiles.hub;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/** Knows by its files' names a folder or repository whose model cannot be loaded as it is. */
public final class OtherFormats {
    public static final String ADAPTER_CONFIG = "adapter_config.json";

    private record Format(Pattern mark, String description) {
        Format(String mark, String description) {
            this(Pattern.compile(mark), description);
        }
    }

    private static final String CONVERT = "; use the model's safetensors release for transformers, or a GGUF";

    /** The first that matches counts. */
    private static final List<Format> FORMATS = List.of(
            new Format(
                    "adapter_config\\.json",
                    "is a LoRA adapter, not a whole model; merge it into its base with PEFT's merge_and_unload(), and serve the result"),
            new Format("model_index\\.json", "is a diffusers pipeline; Headgate runs causal language models"),
            new Format("manifests", "is Ollama's store; give the blob that `ollama show --modelfile MODEL` names"),
            new Format(
                    "pytorch_model.*\\.bin",
                    "has its weights in PyTorch's .bin format; load the model with transformers and call save_pretrained(), which writes safetensors"),
            new Format(
                    "zero_to_fp32\\.py|.*\\.distcp|model_world_size_.*\\.pt",
                    "is a sharded training checkpoint; merge it into safetensors with the trainer's own tool"),
            new Format("consolidated.*\\.(pth|safetensors)", "is in Meta's or Mistral's own format" + CONVERT),
            new Format(".*\\.onnx", "is an ONNX export" + CONVERT));

    private OtherFormats() {}

    /** What to say after its name. Ask only once something needed is missing: good models have such files too. */
    public static Optional<String> describe(Collection<String> names) {
        return FORMATS.stream()
                .filter(format -> names.stream().anyMatch(format.mark().asMatchPredicate()))
                .map(Format::description)
                .findFirst();
    }
}
