package dev.headgate.router.api.pipeline.tools;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.router.api.pipeline.tools.MistralCalls.Style;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The known ways of writing calls. A new one is a file and a line here. */
public final class CallFormats {
    /** What the built-in prompt asks for. */
    public static final CallFormat BUILT_IN = new ListCalls();

    /** A template that fits several has the first. */
    public static final List<CallFormat> KNOWN = List.of(
            new DeepseekCalls(),
            new HarmonyCalls(),
            new GemmaCalls(),
            new MistralCalls(Style.NAMED_WITH_ID),
            new MistralCalls(Style.NAMED),
            new MistralCalls(Style.LIST),
            new XmlCalls(Map.of()),
            BUILT_IN,
            new QwenCalls(),
            new LlamaCalls());

    private CallFormats() {}

    public static Optional<CallFormat> of(ChatTemplate template) {
        return KNOWN.stream().filter(format -> format.isUsedBy(template)).findFirst();
    }
}
