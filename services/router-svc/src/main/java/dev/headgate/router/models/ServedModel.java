package dev.headgate.router.models;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.modelfiles.EndTokens;
import dev.headgate.modelfiles.ModelConfig;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.modelfiles.Tokenizer;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.UnaryOperator;
import org.jboss.logging.Logger;

/** The model as clients see it: a name, a context, and the way between text and token ids. Thread-safe. */
public final class ServedModel {
    /**
     * What the operator has said about text.
     *
     * @param contextLength replaces the model's own, as {@code chatTemplate} does
     * @param parsesControlTokens whether a control token that is spelled in a message becomes that token
     * @param modelsSampling whether sampling defaults come from {@code generation_config.json}
     */
    public record Options(
            Optional<Integer> contextLength,
            Optional<Path> chatTemplate,
            boolean parsesControlTokens,
            boolean modelsSampling) {
        public static final Options DEFAULT = new Options(Optional.empty(), Optional.empty(), false, true);
    }

    private static final Logger LOG = Logger.getLogger(ServedModel.class);

    private final String name;
    private final int contextLength;
    private final int vocabSize;
    private final int[] eosIds;
    private final Optional<ChatTemplate> chatTemplate;
    private final Tokenizer tokenizer;
    private final boolean showsTools;
    private final boolean showsSystem;
    private final AtomicBoolean toolPromptNoted = new AtomicBoolean();
    private final UnaryOperator<String> asPlainText;
    private final UnaryOperator<String> asMarkup;
    private final SamplingDefaults sampling;
    private final Instant loadedAt = Instant.now();

    private ServedModel(ModelFolder folder, String name, Options options) {
        ModelConfig config = folder.config();
        this.name = name;
        this.contextLength = options.contextLength().orElseGet(config::contextLength);
        this.vocabSize = config.vocabSize();
        this.chatTemplate = ChatTemplate.load(folder, options.chatTemplate(), LOG::warn);
        this.tokenizer = Tokenizer.load(folder);
        this.eosIds = EndTokens.of(folder, tokenizer, chatTemplate, LOG::warn);
        this.showsTools = chatTemplate.filter(ChatTemplate::showsTools).isPresent();
        this.showsSystem = chatTemplate.filter(ChatTemplate::showsSystem).isPresent();
        this.asPlainText = options.parsesControlTokens() ? text -> text : tokenizer.controlTokens(true)::defuse;
        this.asMarkup = options.parsesControlTokens() ? text -> text : tokenizer.controlTokens(false)::defuse;
        this.sampling =
                options.modelsSampling() ? SamplingDefaults.of(folder.generationConfig()) : SamplingDefaults.OPENAI;
    }

    /**
     * Reads files, so it blocks.
     *
     * @throws ModelFileException if the configuration, the tokenizer or the chat template cannot be used
     */
    public static ServedModel load(ModelFolder folder, String name, Options options) {
        return new ServedModel(folder, name, options);
    }

    public String name() {
        return name;
    }

    int contextLength() {
        return contextLength;
    }

    public int vocabSize() {
        return vocabSize;
    }

    public int[] eosIds() {
        return eosIds.clone();
    }

    public Optional<ChatTemplate> chatTemplate() {
        return chatTemplate;
    }

    public Tokenizer tokenizer() {
        return tokenizer;
    }

    public boolean showsTools() {
        return showsTools;
    }

    public boolean showsSystem() {
        return showsSystem;
    }

    /** Tells the operator, the first time. */
    public void noteBuiltInToolPrompt() {
        if (!toolPromptNoted.getAndSet(true)) {
            LOG.infof(
                    "The chat template of %s %s, so it gets tools through a built-in prompt",
                    name, showsTools ? "writes calls in an unknown format" : "has no place for tools");
        }
    }

    /** For what a user or a tool wrote: no token that is spelled in it will count as one. */
    public String asPlainText(String text) {
        return asPlainText.apply(text);
    }

    /** For what the model wrote, which may hold its tags for reasoning and calls, but no special token. */
    public String asMarkup(String text) {
        return asMarkup.apply(text);
    }

    public SamplingDefaults sampling() {
        return sampling;
    }

    public Instant loadedAt() {
        return loadedAt;
    }
}
