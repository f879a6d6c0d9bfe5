package dev.headgate.router.api.sglang;

import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.Json;
import dev.headgate.router.api.openai.SharedFields;
import dev.headgate.router.api.openai.Unsupported;
import dev.headgate.router.api.pipeline.ApiRoutes;
import dev.headgate.router.api.pipeline.Dialect;
import dev.headgate.router.api.pipeline.InferenceRequest;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.request.Tenant;

/** SGLang's {@code /generate}. */
public final class GenerateDialect implements Dialect {
    private static final int DEFAULT_MAX_TOKENS = 128;
    private static final Unsupported UNSUPPORTED = Unsupported.OUTSIDE_CHAT
            .unless(false, "echo return_text_in_logprobs")
            .unlessNull("prompt_logprobs");
    private static final Unsupported UNSUPPORTED_WITH_LOGPROBS = UNSUPPORTED.unless(-1, "logprob_start_len");

    /** Answers {@code /abort_request}. */
    public static Json.Members abort(Field body, Tenant tenant, ApiRoutes routes) {
        routes.abort(
                tenant, body.get("abort_all").flag() ? null : body.get("rid").text());
        return _ -> {};
    }

    @Override
    public String path() {
        return "/generate";
    }

    @Override
    public Reading read(Field body, ServedModel model, Caller caller) {
        return new Reading(request(body, model), GenerateWriter::new);
    }

    private static InferenceRequest request(Field body, ServedModel model) {
        Field options = body.get("sampling_params");
        boolean logprobs = body.get("return_logprob").flag();
        (logprobs ? UNSUPPORTED_WITH_LOGPROBS : UNSUPPORTED).refuseIn(body);
        Unsupported.OUTSIDE_CHAT.unlessNull("prompt_logprobs").refuseIn(options);
        Field ids = body.get("input_ids");
        if (ids.isPresent() && body.get("text").isPresent()) {
            throw ids.invalid("cannot be given together with 'text'");
        }
        int topLogprobs = (int) body.get("top_logprobs_num").integer(0, Sampling.MAX_TOP_LOGPROBS, 0);
        var fields = new SharedFields(body, options, model);
        return fields.request(
                fields.rawPrompt(ids.isPresent() ? ids : body.get("text")),
                fields.sampling("sampling_seed", logprobs ? topLogprobs : Sampling.NO_LOGPROBS),
                fields.maxTokens(DEFAULT_MAX_TOKENS),
                InferenceRequest.Echo.NONE);
    }
}
