package dev.headgate.router.api.pipeline.tools;

import dev.headgate.protocol.message.Grammar;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import org.jspecify.annotations.Nullable;

/** gpt-oss's reply: a row of messages, each with a header that names its channel, and perhaps a tool. */
public record Channels() implements Thinking {
    static final String NEXT_MESSAGE = "<|start|>assistant";
    static final String BODY = "<|message|>";
    static final String END = "<|end|>";

    @Override
    public ReplySplitter splitter(ReplySplitter.@Nullable Calls calls) {
        return new ChannelSplitter(calls);
    }

    @Override
    public int before(GrammarBuilder grammar, int rest) {
        return grammar.sequence(grammar.repeat(message(grammar, "analysis"), 0, Grammar.UNBOUNDED), rest);
    }

    @Override
    public int answer(GrammarBuilder grammar, int text) {
        return grammar.sequence(grammar.text("<|channel|>final"), contentType(grammar), grammar.text(BODY), text);
    }

    /** One that is not the reply's last. */
    static int message(GrammarBuilder grammar, String channel) {
        return grammar.sequence(
                grammar.text("<|channel|>" + channel + BODY), grammar.upTo(END), grammar.text(NEXT_MESSAGE));
    }

    static int contentType(GrammarBuilder grammar) {
        return grammar.optional(grammar.choice(
                grammar.text(" json"), grammar.text(" <|constrain|>json"), grammar.text("<|constrain|>json")));
    }
}
