package dev.headgate.modelfiles;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.modelfiles.gguf.GgufModel;
import dev.headgate.modelfiles.template.JinjaException;
import dev.headgate.modelfiles.template.Template;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Turns a conversation into a prompt, as transformers' {@code apply_chat_template} does. Thread-safe. */
public final class ChatTemplate {
    private static final List<String> SPECIAL_TOKENS =
            List.of("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token");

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
        Optional<GgufSource> gguf = folder.gguf();
        Path configFile = gguf.map(GgufSource::file).orElse(folder.path().resolve("tokenizer_config.json"));
        JsonNode config = gguf.isPresent()
                ? gguf.get().read(GgufModel::tokenizerConfig)
                : JsonFiles.readOptionalObject(configFile);
        Path ownFile = replacement.orElse(folder.path().resolve("chat_template.jinja"));
        boolean hasOwnFile = replacement.isPresent() || (gguf.isEmpty() && Files.exists(ownFile));
        Path file = hasOwnFile ? ownFile : configFile;
        Map<String, String> sources =
                hasOwnFile ? Map.of("default", JsonFiles.readText(ownFile)) : namedSources(file, config);
        if (sources.isEmpty()) {
            return builtIn(folder.config().text("model_type", ""));
        }
        String standardSource = sources.get("default");
        if (standardSource == null) {
            throw new ModelFileException(
                    file + " has no chat template named \"default\"; put the one to use in chat_template.jinja");
        }
        Template standard = parse(folder, file, standardSource);
        String toolSource = sources.get("tool_use");
        Template withTools = toolSource == null ? standard : parse(folder, file, toolSource);
        return Optional.of(new ChatTemplate(
                standard, withTools, specialTokens(folder, config), String.join("", sources.values())));
    }

    /** Whether the model may reason between {@code <think>} and {@code </think>} before it answers. */
    public boolean thinks() {
        return sources.contains("<think>") || sources.contains("</think>");
    }

    /** Whether tools that are offered reach the prompt at all. */
    public boolean showsTools() {
        String name = "probe_of_tools";
        Map<String, Object> function =
                Map.of("name", name, "description", "", "parameters", Map.of("type", "object", "properties", Map.of()));
        try {
            return render(
                            List.of(Map.of("role", "user", "content", "Hi")),
                            true,
                            Map.of("tools", List.of(Map.of("type", "function", "function", function))))
                    .contains(name);
        } catch (TemplateException _) {
            return false;
        }
    }

    /** As the template writes the calls of earlier turns, if that is a known way. */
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

    private static Map<String, String> namedSources(Path file, JsonNode config) {
        JsonNode entry = config.path("chat_template");
        if (entry.isMissingNode() || entry.isNull()) {
            return Map.of();
        }
        if (entry.isTextual()) {
            return Map.of("default", entry.textValue());
        }
        if (!entry.isArray()
                || !entry.valueStream().allMatch(named -> named.path("template").isTextual())) {
            throw JsonFiles.damaged(file, "chat_template is neither a string nor a list of named templates");
        }
        var sources = new HashMap<String, String>();
        entry.forEach(named ->
                sources.put(named.path("name").asText(), named.path("template").asText()));
        return sources;
    }

    private static Template parse(ModelFolder folder, Path file, String source) {
        try {
            return Template.parse(source);
        } catch (JinjaException e) {
            throw new ModelFileException(
                    "%s: the chat template is not supported: %s; put one that avoids this in %s"
                            .formatted(
                                    file,
                                    e.getMessage(),
                                    folder.isGguf() ? "a file for --chat-template" : "chat_template.jinja"),
                    e);
        }
    }

    private static Map<String, String> specialTokens(ModelFolder folder, JsonNode config) {
        JsonNode legacy = folder.isGguf()
                ? JsonFiles.MAPPER.createObjectNode()
                : JsonFiles.readOptionalObject(folder.path().resolve("special_tokens_map.json"));
        var tokens = new HashMap<String, String>();
        for (String name : SPECIAL_TOKENS) {
            JsonNode token = config.has(name) ? config.path(name) : legacy.path(name);
            JsonNode content = token.isObject() ? token.path("content") : token;
            if (content.isTextual()) {
                tokens.put(name, content.textValue());
            }
        }
        return Map.copyOf(tokens);
    }
}
