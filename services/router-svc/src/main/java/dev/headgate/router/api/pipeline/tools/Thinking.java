package dev.headgate.router.api.pipeline.tools;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import org.jspecify.annotations.Nullable;

/** How a reply sets its reasoning apart from its answer. */
public interface Thinking {

    /** @param begun the text of the message that the reply goes on with, if it starts none */
    static Thinking of(ChatTemplate template, String prompt, String begun) {
        if (HarmonyCalls.isHarmony(template)) {
            return prompt.endsWith(Channels.NEXT_MESSAGE) ? new Channels() : ThinkingTags.NONE;
        }
        return ThinkingTags.of(template)
                .map(tags -> begun.isEmpty() ? tags.after(prompt) : tags.within(begun))
                .orElse(ThinkingTags.NONE);
    }

    /** @param calls null if none is to be looked for */
    ReplySplitter splitter(ReplySplitter.@Nullable Calls calls);

    /** A grammar node that leaves the reasoning free. */
    int before(GrammarBuilder grammar, int rest);

    /** A node for this text as the answer. */
    default int answer(GrammarBuilder grammar, int text) {
        return text;
    }
}
