package dev.headgate.router.workers.vllm;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.Body;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.workers.engine.Adapter;
import dev.headgate.router.workers.engine.EngineClient;

/** Has prefill compute a prompt and hold its blocks, then tells decode where they are. */
final class TwoSteps implements Cancellable {
    private static final String PARAMS = "kv_transfer_params";

    private Cancellable step;

    TwoSteps(EngineClient prefill, EngineClient decode, EngineRequest request, Adapter.Listener listener) {
        Body body = request.body()
                .without("stream_options", "min_tokens")
                .with("stream", false)
                .with(request.route() == EngineRoute.RESPONSES ? "max_output_tokens" : "max_tokens", 1)
                .with(PARAMS, Trees.object().put("do_remote_decode", true).put("do_remote_prefill", false));
        Body first = body.has("max_completion_tokens") ? body.with("max_completion_tokens", 1) : body;
        this.step = prefill.send(
                request.with(first),
                EngineClient.whole(
                        answer -> onPrefilled(answer, decode, request, listener),
                        reason -> listener.onPrefillFailed(null, reason)));
    }

    /** Prefill holds the blocks for only 30 s, so decode is asked at once. Its slot was booked before the first step. */
    private void onPrefilled(Answer answer, EngineClient decode, EngineRequest request, Adapter.Listener listener) {
        if (!answer.isOk()) {
            listener.onPrefillFailed(answer, "it refused the prompt");
            return;
        }
        // There are none if the one token ended the output, and decode then computes the prompt itself.
        JsonNode params = answer.tree().path(PARAMS);
        step = decode.send(params.isObject() ? request.with(PARAMS, params) : request, listener);
        listener.onPrefilled();
    }

    @Override
    public void cancel() {
        step.cancel();
    }
}
