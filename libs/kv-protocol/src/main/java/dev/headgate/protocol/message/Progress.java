package dev.headgate.protocol.message;

import java.util.List;

/**
 * How far the prompt has come.
 *
 * @param cachedTokens tokens that a prefix cache supplied
 * @param computedTokens tokens whose KV exists, the cached ones included
 * @param scored prompt tokens with their logprobs, since the last report; each has its position as its index
 */
public record Progress(int cachedTokens, int computedTokens, List<Token> scored) implements FromDecode {
    public Progress(int cachedTokens, int computedTokens) {
        this(cachedTokens, computedTokens, List.of());
    }
}
