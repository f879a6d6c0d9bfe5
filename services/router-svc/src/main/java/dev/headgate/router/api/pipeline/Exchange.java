package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.RequestId;
import dev.headgate.router.api.http.RequestJson;
import dev.headgate.router.api.http.ResponseStream;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Tenant;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.ext.web.RoutingContext;
import java.util.List;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/** One request: receive it, read and tokenize it, generate, reply. The client may leave at any point. */
final class Exchange {
    private final ApiRoutes.Shared shared;
    private final RoutingContext routing;
    private final Context context;
    private final Dialect dialect;
    private final RequestHeaders headers;
    private final String requestId;
    private final ResponseStream response;

    private record Read(Generator generator, PreparedRequest request, Reply reply) {}

    private record Running(Generator.Handle handle, Reply reply) {}

    /** From when the request has been read until it has ended. */
    private @Nullable Running running;

    /** Volatile so that the text pool can skip a request that nobody waits for. */
    private volatile boolean abandoned;

    Exchange(ApiRoutes.Shared shared, RoutingContext routing, Dialect dialect, RequestHeaders headers) {
        this.shared = shared;
        this.routing = routing;
        this.context = routing.vertx().getOrCreateContext();
        this.dialect = dialect;
        this.headers = headers;
        this.requestId = RequestId.of(routing.response());
        this.response = new ResponseStream(
                routing, shared.limits(), dialect.errors(), () -> abandon(EndReason.Cause.CLIENT_STALLED));
    }

    /** Succeeds once nothing is left to write. */
    Future<Void> run() {
        // This also fires when the reply ends, by which time nothing runs unless a bug cut the reply short.
        routing.addEndHandler(_ -> abandon(EndReason.Cause.CLIENT_LEFT));
        shared.readBody(routing, this::read).map(this::generate).onFailure(failure -> {
            reportEarlyEnd(failure);
            response.fail(failure);
        });
        return response.done();
    }

    /** On the text pool. */
    private Read read(byte[] bytes) {
        requireClient();
        Field body = RequestJson.parse(bytes);
        ModelRegistry.Entry served = RequestedModel.in(shared.models(), body);
        InferenceRequest asked = dialect.read(body, served.model());
        PreparedRequest request = PreparedRequest.of(requestId, asked, served.model(), served.contextTokens());
        return new Read(served.generator(), request, new Reply(request, dialect.writer(body, request), response));
    }

    private Running generate(Read read) {
        requireClient();
        var request = new GenerationRequest(
                read.request().prompts().stream()
                        .map(prompt -> prompt.traced(headers.traceParent()))
                        .toList(),
                read.request().choicesPerPrompt(),
                headers.context());
        // Always posts, even from the same loop: that keeps the order, and lets start return first.
        Generator.Handle handle = read.generator().start(request, event -> context.runOnContext(_ -> onEvent(event)));
        running = new Running(handle, read.reply());
        return running;
    }

    private void onEvent(Generator.Event event) {
        Running now = requireNonNull(running);
        Reply reply = now.reply();
        try {
            switch (event) {
                case Generator.PromptScored(int choice, List<Token> tokens) -> reply.scorePrompt(choice, tokens);
                case Generator.NextToken next -> {
                    if (reply.add(next)) {
                        now.handle().finishEarly(next.choice());
                    }
                }
                case Generator.ChoiceFinished(int choice, FinishReason reason) ->
                    reply.finish(choice, reason == FinishReason.STOP ? Output.Finish.STOP : Output.Finish.LENGTH);
                case Generator.Ended(Outcome outcome) -> end(reply, outcome.reason());
            }
        } catch (RuntimeException e) {
            response.fail(e);
        }
    }

    private void end(Reply reply, EndReason reason) {
        running = null;
        shared.usages().accept(reply.usage());
        if (reason instanceof EndReason.Failed failed && !reply.isComplete()) {
            response.fail(ApiError.of(failed));
        } else {
            reply.lastBytes(context).onComplete(response::end, response::fail);
        }
    }

    /**
     * Ends the reply with what it has, if it is this tenant's. Any thread may call it.
     *
     * @param name null for whatever its name is
     */
    void abortIf(Tenant tenant, @Nullable String name) {
        context.runOnContext(_ -> {
            Running now = running;
            if (now != null
                    && tenant.equals(headers.tenant())
                    && (name == null || now.reply().isNamed(name))) {
                // Last first, so that no choice starts in the place of one that has just been stopped.
                for (int choice = now.reply().choices() - 1; choice >= 0; choice--) {
                    if (now.reply().finish(choice, Output.Finish.ABORT)) {
                        now.handle().finishEarly(choice);
                    }
                }
            }
        });
    }

    private void abandon(EndReason.Cause cause) {
        abandoned = true;
        if (running != null) {
            running.handle().cancel(cause);
        }
    }

    private void requireClient() {
        if (abandoned) {
            throw new CancellationException();
        }
    }

    /** For a request that never reached the generator, which reports all others. */
    private void reportEarlyEnd(Throwable failure) {
        if (abandoned || routing.response().closed()) {
            var left = new EndReason.Failed(EndReason.Cause.CLIENT_LEFT, "", null);
            shared.earlyEnds().accept(Outcome.refused(requestId, headers.tenant(), left, 0));
        } else if (failure instanceof ApiError error && error.code().equals(EndReason.Cause.INTAKE_FULL.code())) {
            var full = new EndReason.Failed(EndReason.Cause.INTAKE_FULL, "", error.retryAfter());
            shared.earlyEnds().accept(Outcome.refused(requestId, headers.tenant(), full, 0));
        }
    }
}
