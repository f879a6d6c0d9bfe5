package dev.headgate.router.openai;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.trace.Tracing;
import dev.headgate.router.dispatch.Ending;
import dev.headgate.router.dispatch.Generator;
import dev.headgate.router.dispatch.Outcome;
import dev.headgate.router.openai.CompletionRequest.Delivery;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.ext.web.RoutingContext;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** One request: receive it, read and tokenize it, generate, reply. The client may leave at any point. */
final class Exchange {
    private static final Logger LOG = Logger.getLogger(Exchange.class);

    /** What all requests share. */
    record Shared(
            Generator generator, Consumer<Outcome> earlyEndings, Limits limits, BodyBudget budget, TextPool pool) {}

    private final Shared shared;
    private final RoutingContext routing;
    private final Context context;
    private final ServedModel model;
    private final String requestId;
    private final Outlet outlet;

    /** Set while the cluster works on this request. */
    private Generator.@Nullable Handle running;

    /** Volatile so that the text pool can skip a request that nobody waits for. */
    private volatile boolean abandoned;

    Exchange(Shared shared, RoutingContext routing, Context context, ServedModel model) {
        this.shared = shared;
        this.routing = routing;
        this.context = context;
        this.model = model;
        this.requestId = RequestId.of(routing.response());
        this.outlet = new Outlet(routing, shared.limits(), () -> abandon(Ending.Cause.CLIENT_STALLED));
    }

    /** Succeeds once nothing is left to write. */
    Future<Void> run(Endpoint endpoint, Arrival arrival) {
        // This also fires when the reply ends, by which time nothing runs unless a bug cut the reply short.
        routing.addEndHandler(_ -> abandon(Ending.Cause.CLIENT_LEFT));
        BodyBudget.Lease lease = shared.budget().open();
        Upload.receive(routing, shared.limits(), lease)
                .compose(body -> read(body, endpoint))
                .andThen(_ -> lease.close())
                .map(request -> generate(request, arrival))
                .onFailure(failure -> {
                    reportEarlyEnding(arrival, failure);
                    fail(failure);
                });
        return outlet.done();
    }

    /** For a request that never reached the generator, which reports all others. */
    private void reportEarlyEnding(Arrival arrival, Throwable failure) {
        if (abandoned || routing.response().closed()) {
            var left = new Ending.Failed(Ending.Cause.CLIENT_LEFT, "", null);
            shared.earlyEndings().accept(Outcome.refused(requestId, arrival.tenant(), left, 0));
        } else if (failure instanceof ApiError error && error.code().equals(Ending.Cause.INTAKE_FULL.code())) {
            var full = new Ending.Failed(Ending.Cause.INTAKE_FULL, "", error.retryAfter());
            shared.earlyEndings().accept(Outcome.refused(requestId, arrival.tenant(), full, 0));
        }
    }

    private Future<CompletionRequest> read(byte[] body, Endpoint endpoint) {
        return shared.pool().run(context, body.length, () -> {
            requireClient();
            int contextTokens = model.contextTokens(shared.generator().maxSequenceTokens());
            return new RequestReader(body, endpoint, model).read(requestId, contextTokens);
        });
    }

    private Generator.Handle generate(CompletionRequest request, Arrival arrival) {
        requireClient();
        Generation generation = request.generation().traced(routing.request().getHeader(Tracing.HEADER));
        running = shared.generator().start(generation, arrival.terms(), new Relay(request));
        return running;
    }

    private void requireClient() {
        if (abandoned) {
            throw new CancellationException();
        }
    }

    private void abandon(Ending.Cause cause) {
        abandoned = true;
        Generator.Handle handle = running;
        running = null;
        if (handle != null) {
            handle.cancel(cause);
        }
    }

    private void fail(Throwable failure) {
        switch (failure) {
            case CompletionException wrapper when wrapper.getCause() != null -> fail(wrapper.getCause());
            case CancellationException _ -> {}
            case ApiError error -> outlet.fail(error);
            default -> {
                LOG.errorf(failure, "request %s failed in the router", requestId);
                outlet.fail(ApiError.of(500, "internal_error", "The server failed on this request; see its log."));
            }
        }
    }

    /** Carries tokens from the dispatcher's loop to this request's, and from there to the client. */
    private final class Relay implements Generator.Observer {
        private final Transcriber transcriber;
        private final Reply reply;

        Relay(CompletionRequest request) {
            var json = new ReplyJson(request, model);
            transcriber = new Transcriber(request, model.tokenizer());
            reply = request.delivery() == Delivery.WHOLE
                    ? new Reply.Whole(request, json, context)
                    : new Reply.Streamed(request, json, outlet);
        }

        @Override
        public void onToken(Token token, int cachedPromptTokens) {
            whileRunning(() -> {
                reply.add(transcriber.push(token, cachedPromptTokens));
                Generator.Handle handle = running;
                if (transcriber.metStopString() && handle != null) {
                    running = null;
                    handle.finishEarly();
                    finish(FinishReason.STOP);
                }
            });
        }

        @Override
        public void onEnd(Ending ending) {
            whileRunning(() -> {
                running = null;
                switch (ending) {
                    case Ending.Finished(FinishReason reason) -> finish(reason);
                    case Ending.Failed failed -> fail(ApiError.of(failed));
                }
            });
        }

        private void finish(FinishReason reason) {
            reply.finish(transcriber.finish(reason)).onComplete(outlet::end, Exchange.this::fail);
        }

        /** Always posts, even from the same loop: that keeps the order, and lets {@code start} return first. */
        private void whileRunning(Runnable step) {
            context.runOnContext(_ -> {
                try {
                    if (running != null) {
                        step.run();
                    }
                } catch (RuntimeException e) {
                    fail(e);
                }
            });
        }
    }
}
