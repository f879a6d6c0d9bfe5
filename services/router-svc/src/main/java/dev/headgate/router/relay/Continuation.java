package dev.headgate.router.relay;

/** How an engine can take over a stream of plain text that another has begun. */
public enum Continuation {
    NONE,
    /** The text so far is appended to the prompt, or is the assistant's unfinished last message. */
    TEXT,
    /** The engine streams ids on request, and completes the prompt's ids with those of the output so far. */
    TOKEN_IDS
}
