package dev.headgate.modelfiles;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.modelfiles.hub.Hub;
import dev.headgate.modelfiles.template.JinjaException;
import dev.headgate.modelfiles.template.Template;
import java.nio.file.Path;
import java.time.Clock;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Turns a conversation into a prompt, as transformers' {@code apply_chat_template} does. Thread-safe. */
public final class ChatTemplate {
    private static final String DEFAULT = "default";
    private static final String TOOL_USE = "tool_use";
    private static final String PROBE = "probe_of_template";
    private static final Map<String, Object> HELLO = Map.of("role", "user", "content", "Hi");

    /** A template's text, and the file that it is in. */
    private record Source(Path file, String text) {
        static Source read(Path file) {
            return new Source(file, JsonFiles.readText(file));
        }
    }

    /** How a model writes its calls to tools. */
    public enum ToolFormat {
        QWEN,
        LLAMA,
        DEEPSEEK
    }

    private final Template standard;
    private final Template withTools;
    private final Map<String, String> specialTokens;
    private final String sources;

    private ChatTemplate(Template standard, Template withTools, Map<String, String> specialTokens, String sources) {
        this.sources = sources;
        this.standard = standard;
        this.withTools = withTools;
        this.specialTokens = specialTokens;
    }

    /**
     * Empty for a model without a template, unless its family has a known format.
     *
     * @throws ModelFileException if the template uses anything that this interpreter lacks
     */
    public static Optional<ChatTemplate> load(ModelFolder folder) {
        return load(folder, Optional.empty());
    }

    /** @param replacement a Jinja file to use in place of the model's own template */
    public static Optional<ChatTemplate> load(ModelFolder folder, Optional<Path> replacement) {
        return load(folder, replacement, _ -> {});
    }

    /** @param warn hears where the model's files disagree */
    public static Optional<ChatTemplate> load(ModelFolder folder, Optional<Path> replacement, Consumer<String> warn) {
        TokenizerConfig config = TokenizerConfig.read(folder);
        Map<String, Source> sources = replacement.isPresent()
                ? Map.of(DEFAULT, Source.read(replacement.get()))
                : ownSources(folder, config, warn);
        if (sources.isEmpty()) {
            return builtIn(folder.config().text("model_type", ""));
        }
        Source standardSource = sources.get(DEFAULT);
        if (standardSource == null) {
            throw new ModelFileException(sources.values().iterator().next().file()
                    + " has no chat template named \"default\"; put the one to use in chat_template.jinja");
        }
        Template standard = parse(folder, standardSource);
        Source toolSource = sources.get(TOOL_USE);
        return Optional.of(new ChatTemplate(
                standard,
                toolSource == null ? standard : parse(folder, toolSource),
                config.specialTokens(),
                sources.values().stream().map(Source::text).collect(Collectors.joining())));
    }

    /** Whether the model may reason between {@code <think>} and {@code </think>} before it answers. */
    public boolean thinks() {
        return sources.contains("<think>") || sources.contains("</think>");
    }

    /** Whether tools that are offered reach the prompt at all. */
    public boolean showsTools() {
        Map<String, Object> function = Map.of(
                "name", PROBE, "description", "", "parameters", Map.of("type", "object", "properties", Map.of()));
        return shows(List.of(HELLO), Map.of("tools", List.of(Map.of("type", "function", "function", function))));
    }

    /** Whether a system message reaches the prompt. Some templates refuse one, and some drop it. */
    public boolean showsSystem() {
        return shows(List.of(Map.of("role", "system", "content", PROBE), HELLO), Map.of());
    }

    private boolean shows(List<Map<String, Object>> messages, Map<String, Object> variables) {
        try {
            return render(messages, true, variables).contains(PROBE);
        } catch (TemplateException _) {
            return false;
        }
    }

    /** Whether the template's source has this text, such as the tag of a format. */
    public boolean mentions(String text) {
        return sources.contains(text);
    }

    /**
     * As the template writes the calls of earlier turns, if that is one of these three ways.
     *
     * @deprecated there are more ways; tell them apart with {@link #mentions}
     */
    @Deprecated
    public Optional<ToolFormat> toolFormat() {
        if (sources.contains("｜DSML｜tool_calls")) {
            return Optional.of(ToolFormat.DEEPSEEK);
        }
        if (sources.contains("<tool_call>") && !sources.contains("<function=") && !sources.contains("<arg_key>")) {
            return Optional.of(ToolFormat.QWEN);
        }
        return sources.contains("ipython") && sources.contains("\"parameters\": ")
                ? Optional.of(ToolFormat.LLAMA)
                : Optional.empty();
    }

    /**
     * Values may be maps, lists, strings, numbers, booleans and null. They are data: none is ever run as a template.
     *
     * @param extraVariables such as {@code tools} or {@code enable_thinking}
     * @throws TemplateException if the template calls {@code raise_exception}, fails, or exceeds its limits
     */
    public String render(
            List<Map<String, Object>> messages, boolean addGenerationPrompt, Map<String, Object> extraVariables) {
        var variables = new HashMap<String, @Nullable Object>(specialTokens);
        // Templates test these with `is none`, which an undefined name would fail.
        variables.put("tools", null);
        variables.put("documents", null);
        variables.putAll(extraVariables);
        variables.put("messages", messages);
        variables.put("add_generation_prompt", addGenerationPrompt);
        Template template = variables.get("tools") == null ? standard : withTools;
        try {
            return template.render(variables, Clock.system(ZoneId.systemDefault()));
        } catch (JinjaException e) {
            throw new TemplateException(e.getMessage(), e);
        }
    }

    /** DeepSeek-V4 publishes its format as a program, which Headgate never runs. */
    private static Optional<ChatTemplate> builtIn(String modelType) {
        if (!modelType.equals("deepseek_v4")) {
            return Optional.empty();
        }
        Template template = Template.parse(DeepseekFormat.TEMPLATE);
        return Optional.of(new ChatTemplate(template, template, Map.of(), DeepseekFormat.TEMPLATE));
    }

    /** By name. As in transformers, {@code chat_template.jinja} replaces all that the tokenizer's config has. */
    private static Map<String, Source> ownSources(ModelFolder folder, TokenizerConfig config, Consumer<String> warn) {
        Map<String, Source> sources = namedSources(config);
        if (folder.isGguf()) {
            return sources;
        }
        Path ownFile = folder.path().resolve("chat_template.jinja");
        if (JsonFiles.isPresent(ownFile)) {
            Source own = Source.read(ownFile);
            if (sources.values().stream().anyMatch(other -> !sameLines(other.text(), own.text()))) {
                warn.accept("chat_template.jinja and tokenizer_config.json have different chat templates; using "
                        + ownFile.getFileName());
            }
            sources.clear();
            sources.put(DEFAULT, own);
        }
        Path toolFile = folder.path().resolve(Hub.TOOL_TEMPLATE);
        if (JsonFiles.isPresent(toolFile)) {
            sources.put(TOOL_USE, Source.read(toolFile));
        }
        return sources;
    }

    private static boolean sameLines(String one, String other) {
        return one.strip().lines().toList().equals(other.strip().lines().toList());
    }

    private static Map<String, Source> namedSources(TokenizerConfig config) {
        JsonNode entry = config.values().path("chat_template");
        var texts = new HashMap<String, JsonNode>();
        if (entry.isArray()) {
            entry.forEach(named -> texts.put(named.path("name").asText(), named.path("template")));
        } else if (entry.isObject()) {
            entry.forEachEntry(texts::put);
        } else if (!entry.isMissingNode() && !entry.isNull()) {
            texts.put(DEFAULT, entry);
        }
        var sources = new HashMap<String, Source>();
        texts.forEach((name, text) -> {
            if (!text.isTextual()) {
                throw JsonFiles.damaged(
                        config.file(), "chat_template is neither a string nor a list of named templates");
            }
            sources.put(name, new Source(config.file(), text.textValue()));
        });
        return sources;
    }

    private static Template parse(ModelFolder folder, Source source) {
        try {
            return Template.parse(source.text());
        } catch (JinjaException e) {
            throw new ModelFileException(
                    "%s: the chat template is not supported: %s; put one that avoids this in %s"
                            .formatted(
                                    source.file(),
                                    e.getMessage(),
                                    folder.isGguf() ? "a file for --chat-template" : "chat_template.jinja"),
                    e);
        }
    }
}
