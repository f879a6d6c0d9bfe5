package dev.headgate.router.request;

/** The tokens that a client is told it has used. */
public record Usage(int promptTokens, int cachedPromptTokens, int completionTokens) {
    public static final Usage NONE = new Usage(0, 0, 0);
}
