package dev.headgate.e2e.engines;

import java.util.Arrays;
import java.util.Optional;

/** The routes that run the model. */
enum Route {
    COMPLETIONS("/v1/completions"),
    CHAT("/v1/chat/completions"),
    GENERATE("/generate"),
    RESPONSES("/v1/responses"),
    MESSAGES("/v1/messages"),
    EMBEDDINGS("/v1/embeddings"),
    RERANK("/v1/rerank");

    private final String path;

    Route(String path) {
        this.path = path;
    }

    static Optional<Route> of(String path) {
        return Arrays.stream(values()).filter(route -> route.path.equals(path)).findFirst();
    }

    boolean generates() {
        return this != EMBEDDINGS && this != RERANK;
    }
}
