package dev.headgate.router.api.pipeline.tools;

import dev.headgate.router.api.pipeline.schema.GrammarBuilder;

/** Whether a reply starts with reasoning, which ends at {@link #END}. */
public enum Thinking {
    NEVER,
    /** If it starts with {@link #START}. */
    MAYBE,
    /** The prompt has opened it. */
    OPEN;

    static final String START = "<think>";
    static final String END = "</think>";

    public static Thinking after(String prompt) {
        String last = prompt.stripTrailing();
        return last.endsWith(START) ? OPEN : last.endsWith(END) ? NEVER : MAYBE;
    }

    /** For a reply that goes on with a message of this text. */
    public static Thinking within(String message) {
        return message.lastIndexOf(START) > message.lastIndexOf(END) ? OPEN : NEVER;
    }

    /** A grammar node that leaves the reasoning free. */
    public int before(GrammarBuilder grammar, int answer) {
        if (this == NEVER) {
            return answer;
        }
        int reasoning = grammar.sequence(grammar.upTo(END), grammar.repeat(grammar.text("\n"), 0, 2));
        return grammar.sequence(
                this == OPEN ? reasoning : grammar.optional(grammar.sequence(grammar.text(START), reasoning)), answer);
    }
}
