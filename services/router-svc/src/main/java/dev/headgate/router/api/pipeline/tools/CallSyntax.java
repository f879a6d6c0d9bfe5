package dev.headgate.router.api.pipeline.tools;

import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import dev.headgate.router.api.pipeline.schema.JsonGrammar;
import java.util.List;
import java.util.stream.Collectors;

/** One family's way of writing calls. They stand in blocks, and a block that cannot be read is ordinary text. */
public sealed interface CallSyntax permits QwenCalls, LlamaCalls, DeepseekCalls {
    /** It keeps numbers as they were written. */
    ObjectMapper JSON = JsonMapper.builder()
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
            .enable(JsonReadFeature.ALLOW_UNESCAPED_CONTROL_CHARS)
            .build();

    static CallSyntax of(ChatTemplate.ToolFormat format, List<Tool> tools) {
        return switch (format) {
            case QWEN -> new QwenCalls();
            case LLAMA -> new LlamaCalls(tools.stream().map(Tool::name).collect(Collectors.toSet()));
            case DEEPSEEK -> new DeepseekCalls();
        };
    }

    String opener();

    /** Empty if a block can only be the whole answer. */
    String closer();

    /**
     * @param block from after the opener to before the closer
     * @return empty unless all of it is calls
     */
    List<ToolCall> read(String block);

    /** A grammar node for an answer that is one call of these tools or, if {@code several}, more. */
    int demand(GrammarBuilder grammar, JsonGrammar json, List<Tool> tools, boolean several);

    /** A node for an answer that is any text, but whose calls, if it has any, are {@code calls}. */
    default int orText(GrammarBuilder grammar, int calls) {
        return grammar.sequence(grammar.without(opener()), grammar.optional(calls));
    }
}
