package dev.headgate.router.openai;

/** The routes that generate, and OpenAI's names for their parts. */
enum Endpoint {
    CHAT("/v1/chat/completions", "messages", "chatcmpl-", "chat.completion", "chat.completion.chunk"),
    COMPLETIONS("/v1/completions", "prompt", "cmpl-", "text_completion", "text_completion"),
    /** SGLang's own. */
    GENERATE("/generate", "text", "", "", "");

    final String path;
    final String promptKey;
    final String idPrefix;
    final String wholeObject;
    final String chunkObject;

    Endpoint(String path, String promptKey, String idPrefix, String wholeObject, String chunkObject) {
        this.path = path;
        this.promptKey = promptKey;
        this.idPrefix = idPrefix;
        this.wholeObject = wholeObject;
        this.chunkObject = chunkObject;
    }
}
