package dev.headgate.router.api.openai;

import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.Dialect;
import dev.headgate.router.api.pipeline.InferenceRequest;
import dev.headgate.router.models.ServedModel;

/** {@code /v1/completions}. */
public final class CompletionsDialect implements Dialect {
    private static final Unsupported UNSUPPORTED = Unsupported.OUTSIDE_CHAT
            .unlessNull("input_ids")
            .unless(false, "return_logprob")
            .unless(0, "top_logprobs");

    @Override
    public String path() {
        return "/v1/completions";
    }

    @Override
    public Reading read(Field body, ServedModel model, Caller caller) {
        return new Reading(request(body, model), prepared -> new TextWriter(body, prepared));
    }

    private static InferenceRequest request(Field body, ServedModel model) {
        UNSUPPORTED.refuseIn(body);
        var fields = new SharedFields(body, body, model);
        int topLogprobs = (int) body.get("logprobs").integer(0, Sampling.MAX_TOP_LOGPROBS, Sampling.NO_LOGPROBS);
        InferenceRequest.Echo echo = echo(body);
        return fields.request(
                fields.rawPrompt(body.get("prompt")),
                fields.sampling("seed", topLogprobs),
                echo == InferenceRequest.Echo.PROMPT_ONLY ? 1 : fields.maxTokens(Long.MAX_VALUE),
                echo);
    }

    private static InferenceRequest.Echo echo(Field body) {
        if (!body.get("echo").flag()) {
            return InferenceRequest.Echo.NONE;
        }
        return body.get("max_tokens").integer(0, Long.MAX_VALUE, 1) == 0
                ? InferenceRequest.Echo.PROMPT_ONLY
                : InferenceRequest.Echo.PROMPT_THEN_OUTPUT;
    }
}
