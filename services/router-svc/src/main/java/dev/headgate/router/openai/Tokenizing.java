package dev.headgate.router.openai;

/** The answers of {@code /tokenize} and {@code /detokenize}, with the fields of both vLLM's and SGLang's. */
record Tokenizing(Field request, ServedModel model) {
    /** Texts may be longer than the context, since a client may be asking whether they are. */
    private static final int MAX_TOKENS = 1 << 20;

    Json.Members tokenize(int contextTokens) {
        requireModel();
        int[] ids;
        if (request.get("messages").isPresent()) {
            Unsupported.refuseInRequest(request, request, Endpoint.CHAT);
            ids = new PromptReader(request.get("messages"), model, MAX_TOKENS)
                    .chat(new ChatReader(request, model).read().text());
        } else {
            Field prompt = request.get("prompt");
            boolean addSpecialTokens = request.get("add_special_tokens").flag(true);
            ids = prompt.text().isEmpty()
                    ? model.tokenizer().encode("", addSpecialTokens)
                    : new PromptReader(prompt, model, MAX_TOKENS)
                            .prompts(1, addSpecialTokens)
                            .getFirst();
        }
        return json -> {
            json.writeNumberField("count", ids.length);
            json.writeNumberField("max_model_len", contextTokens);
            json.writeFieldName("tokens");
            json.writeArray(ids, 0, ids.length);
        };
    }

    Json.Members detokenize() {
        requireModel();
        int[] ids = request.get("tokens").tokenIds(model.vocabSize());
        String all = model.tokenizer().decodeAll(ids);
        String text = request.get("skip_special_tokens").flag(true)
                ? model.tokenizer().decode(ids)
                : all;
        return json -> {
            json.writeStringField("prompt", all);
            json.writeStringField("text", text);
        };
    }

    private void requireModel() {
        if (request.get("model").isPresent()) {
            model.requireName(request.get("model").text());
        }
    }
}
