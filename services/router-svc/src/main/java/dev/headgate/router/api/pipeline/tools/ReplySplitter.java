package dev.headgate.router.api.pipeline.tools;

import java.util.Set;

/** Sorts a reply's text into reasoning, content and calls, character by character, so that no cut changes the result. */
public interface ReplySplitter {
    /** @param names of the tools that may be called */
    record Calls(CallFormat format, Set<String> names, int most) {}

    Parts push(String text);

    /** Takes the last text, and releases all that was held back. */
    Parts finish(String text);

    boolean isReasoning();

    /** Whether the latest call's arguments have not ended. */
    boolean isInsideCall();
}
