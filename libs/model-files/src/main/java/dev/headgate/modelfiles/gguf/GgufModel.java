package dev.headgate.modelfiles.gguf;

import static dev.headgate.modelfiles.gguf.GgufException.quote;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A model in one GGUF file or several, as the files of a Hugging Face folder would describe it. */
public final class GgufModel {
    private static final Map<String, String> SAMPLING_KEYS = Map.of(
            "temp",
            "temperature",
            "top_k",
            "top_k",
            "top_p",
            "top_p",
            "min_p",
            "min_p",
            "penalty_repeat",
            "repetition_penalty");

    /**
     * @param name Hugging Face's
     * @param interleavedRows the size of a head whose rows 2i and 2i + 1 belong at i and i + half of it; 0 if none do
     */
    public record Weight(String name, GgufTensor stored, int interleavedRows) {}

    private final Metadata metadata;
    private final Map<Path, Long> fileBytes = new HashMap<>();
    private final Map<String, GgufTensor> tensors = new LinkedHashMap<>();
    private final Hyperparameters hyperparameters;

    /** @param anyFile the model's only file, or any of its splits */
    public GgufModel(Path anyFile) {
        this(Splits.locate(anyFile));
    }

    /** @param files all of the model's, in order */
    public GgufModel(List<GgufFile> files) {
        List<Header> headers = Splits.read(files);
        for (Header header : headers) {
            fileBytes.put(header.metadata().file(), header.fileBytes());
            for (GgufTensor tensor : header.tensors()) {
                if (tensors.put(tensor.name(), tensor) != null) {
                    throw GgufException.damaged(
                            tensor.file(), "the model has tensor " + quote(tensor.name()) + " twice");
                }
            }
        }
        this.metadata = headers.getFirst().metadata();
        this.hyperparameters = Hyperparameters.read(metadata, tensors);
    }

    /** The first, which has the keys. */
    public Path file() {
        return metadata.file();
    }

    public Map<Path, Long> fileBytes() {
        return Map.copyOf(fileBytes);
    }

    public ObjectNode config() {
        ObjectNode config = hyperparameters.config();
        tokenizer().ifPresent(tokenizer -> {
            int rows = config.path("vocab_size").intValue();
            if (tokenizer.tokens().size() > rows) {
                throw GgufException.damaged(
                        file(),
                        "it has %s tokens, but embeddings for %s"
                                .formatted(tokenizer.tokens().size(), rows));
            }
            ArrayNode ids = config.putArray("eos_token_id");
            tokenizer.endOfReplyIds().forEach(ids::add);
        });
        return config;
    }

    public ObjectNode generationConfig() {
        ObjectNode config = JsonNodeFactory.instance.objectNode();
        SAMPLING_KEYS.forEach((own, theirs) -> {
            if (metadata.has("general.sampling." + own)) {
                config.put(theirs, metadata.number("general.sampling." + own));
            }
        });
        return config;
    }

    /** The chat templates, and the special tokens that they may name. */
    public ObjectNode tokenizerConfig() {
        ObjectNode config = JsonNodeFactory.instance.objectNode();
        tokenizer().ifPresent(tokenizer -> tokenizer.namedTokens().forEach(config::put));
        if (metadata.has("tokenizer.chat_template")) {
            ArrayNode templates = config.putArray("chat_template");
            templates.addObject().put("name", "default").put("template", metadata.text("tokenizer.chat_template"));
            if (metadata.has("tokenizer.chat_template.tool_use")) {
                templates
                        .addObject()
                        .put("name", "tool_use")
                        .put("template", metadata.text("tokenizer.chat_template.tool_use"));
            }
        }
        return config;
    }

    /** Reads the vocabulary anew, so that only the caller keeps it. Empty if the file has none. */
    public Optional<GgufTokenizer> tokenizer() {
        return GgufTokenizer.read(metadata);
    }

    /** In the order of the headers. A tensor that no layer has a place for would change the answers, so it is refused. */
    public List<Weight> weights() {
        int headSize = hyperparameters.keys().headSize();
        int layers = hyperparameters.keys().layers();
        int blocks = hyperparameters.keys().parts("block_count");
        return tensors.values().stream()
                .filter(tensor -> TensorNames.isWeight(tensor.name(), layers, blocks))
                .map(tensor -> new Weight(translatedName(tensor), tensor, interleavedRows(tensor, headSize)))
                .toList();
    }

    private String translatedName(GgufTensor tensor) {
        return TensorNames.translate(tensor.name(), hyperparameters.architecture())
                .orElseThrow(() -> GgufException.unsupported(
                        tensor.file(), "tensor " + quote(tensor.name()), "choose a GGUF of the plain architecture"));
    }

    private int interleavedRows(GgufTensor tensor, int headSize) {
        if (!hyperparameters.interleavesHeads() || !TensorNames.isQueryOrKey(tensor.name())) {
            return 0;
        }
        if (headSize % 2 != 0 || tensor.shape().getFirst() % headSize != 0) {
            throw GgufException.damaged(
                    tensor.file(),
                    "tensor %s of shape %s does not divide into rotary heads of %s"
                            .formatted(tensor.name(), tensor.shape(), headSize));
        }
        return headSize;
    }
}
