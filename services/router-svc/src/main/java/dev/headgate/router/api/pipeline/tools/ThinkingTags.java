package dev.headgate.router.api.pipeline.tools;

import dev.headgate.modelfiles.ChatTemplate;
import dev.headgate.router.api.pipeline.schema.GrammarBuilder;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reasoning that stands between two tags, at the start of a reply. */
public record ThinkingTags(String start, String end, State state) implements Thinking {
    public static final Thinking NONE = new ThinkingTags("<think>", "</think>", State.NEVER);

    public enum State {
        NEVER,
        /** If the reply starts with the tag. */
        MAYBE,
        /** The prompt has opened it. */
        OPEN
    }

    static Optional<ThinkingTags> of(ChatTemplate template) {
        return Stream.of(
                        new ThinkingTags("<|channel>thought", "<channel|>", State.MAYBE),
                        new ThinkingTags("[THINK]", "[/THINK]", State.MAYBE),
                        new ThinkingTags("<think>", "</think>", State.MAYBE))
                .filter(tags -> template.mentions(tags.start) || template.mentions(tags.end))
                .findFirst();
    }

    Thinking after(String prompt) {
        String last = prompt.stripTrailing();
        return new ThinkingTags(
                start, end, last.endsWith(start) ? State.OPEN : last.endsWith(end) ? State.NEVER : State.MAYBE);
    }

    Thinking within(String message) {
        return new ThinkingTags(
                start, end, message.lastIndexOf(start) > message.lastIndexOf(end) ? State.OPEN : State.NEVER);
    }

    @Override
    public ReplySplitter splitter(ReplySplitter.@Nullable Calls calls) {
        return new TagSplitter(this, calls);
    }

    @Override
    public int before(GrammarBuilder grammar, int rest) {
        if (state == State.NEVER) {
            return rest;
        }
        int reasoning = grammar.sequence(grammar.upTo(end), grammar.repeat(grammar.text("\n"), 0, 2));
        return grammar.sequence(
                state == State.OPEN ? reasoning : grammar.optional(grammar.sequence(grammar.text(start), reasoning)),
                rest);
    }
}
