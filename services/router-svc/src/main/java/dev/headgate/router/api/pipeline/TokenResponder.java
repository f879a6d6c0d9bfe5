package dev.headgate.router.api.pipeline;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.ResponseStream;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Usage;
import io.vertx.core.Context;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** For a model on Headgate's own workers, which take and give token ids. */
record TokenResponder(PreparedRequest prepared, Reply reply, ResponseStream response, Context loop)
        implements Responder {
    @Override
    public GenerationRequest request(RequestContext context) {
        return new GenerationRequest(
                prepared.model().name(), prepared.prompts(), prepared.choicesPerPrompt(), context, null);
    }

    @Override
    public void onEvent(Generator.Event event, Generator.Handle handle) {
        switch (event) {
            case Generator.PromptScored(int choice, List<Token> tokens) -> reply.scorePrompt(choice, tokens);
            case Generator.NextToken next -> {
                if (reply.add(next)) {
                    handle.finishEarly(next.choice());
                }
            }
            case Generator.ChoiceFinished(int choice, FinishReason reason) ->
                reply.finish(choice, reason == FinishReason.STOP ? Output.Finish.STOP : Output.Finish.LENGTH);
            case Generator.Counted _, Generator.Ended _ -> {}
        }
    }

    @Override
    public Usage usage(Outcome outcome) {
        return reply.usage();
    }

    @Override
    public void onEnd(EndReason reason) {
        if (reason instanceof EndReason.Failed failed && !reply.isComplete()) {
            response.fail(ApiError.of(failed));
        } else {
            reply.lastBytes(loop).onComplete(response::end, response::fail);
        }
    }

    /** The reply ends with what it has. */
    @Override
    public void abortIfNamed(@Nullable String name, Generator.Handle handle) {
        if (name == null || reply.isNamed(name)) {
            // Last first, so that no choice starts in the place of one that has just been stopped.
            for (int choice = reply.choices() - 1; choice >= 0; choice--) {
                if (reply.finish(choice, Output.Finish.ABORT)) {
                    handle.finishEarly(choice);
                }
            }
        }
    }
}
