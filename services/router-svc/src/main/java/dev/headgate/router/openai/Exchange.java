package dev.headgate.router.openai;

import dev.headgate.router.dispatch.Ending;
import dev.headgate.router.dispatch.Generator;
import dev.headgate.router.dispatch.Outcome;
import dev.headgate.router.dispatch.Tenant;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.buffer.Buffer;
import io.vertx.ext.web.RoutingContext;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import org.jboss.logging.Logger;
import org.jspecify.annotations.Nullable;

/** One request: receive it, read and tokenize it, generate, reply. The client may leave at any point. */
final class Exchange implements Choices.Listener {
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

    private final Arrival arrival;

    /** Set once the request has been read. */
    private @Nullable Choices running;

    /** Volatile so that the text pool can skip a request that nobody waits for. */
    private volatile boolean abandoned;

    Exchange(Shared shared, RoutingContext routing, Context context, ServedModel model, Arrival arrival) {
        this.arrival = arrival;
        this.shared = shared;
        this.routing = routing;
        this.context = context;
        this.model = model;
        this.requestId = RequestId.of(routing.response());
        this.outlet = new Outlet(routing, shared.limits(), () -> abandon(Ending.Cause.CLIENT_STALLED));
    }

    /** Succeeds once nothing is left to write. */
    Future<Void> run(Endpoint endpoint) {
        // This also fires when the reply ends, by which time nothing runs unless a bug cut the reply short.
        routing.addEndHandler(_ -> abandon(Ending.Cause.CLIENT_LEFT));
        BodyBudget.Lease lease = shared.budget().open();
        Upload.receive(routing, shared.limits(), lease)
                .compose(body -> read(body, endpoint))
                .andThen(_ -> lease.close())
                .map(this::generate)
                .onFailure(failure -> {
                    reportEarlyEnding(failure);
                    fail(failure);
                });
        return outlet.done();
    }

    /** For a request that never reached the generator, which reports all others. */
    private void reportEarlyEnding(Throwable failure) {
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

    private Choices generate(CompletionRequest request) {
        requireClient();
        running = new Choices(
                request, model, shared.generator(), context, new Reply(request, model, outlet, context), this, arrival);
        running.start(arrival.terms());
        return running;
    }

    /**
     * Ends the reply early if it is this tenant's. Any thread may call it.
     *
     * @param name null for whatever its name is
     */
    void abortIf(Tenant tenant, @Nullable String name) {
        if (tenant.equals(arrival.tenant())) {
            context.runOnContext(_ -> {
                if (running != null && (name == null || running.isNamed(name))) {
                    running.abort();
                }
            });
        }
    }

    @Override
    public void onLastBytes(Future<Buffer> bytes) {
        bytes.onComplete(outlet::end, this::fail);
    }

    @Override
    public void onFailure(RuntimeException failure) {
        fail(failure);
    }

    private void requireClient() {
        if (abandoned) {
            throw new CancellationException();
        }
    }

    private void abandon(Ending.Cause cause) {
        abandoned = true;
        if (running != null) {
            running.cancel(cause);
        }
    }

    private void fail(Throwable failure) {
        report(failure, requestId, outlet);
    }

    static void report(Throwable failure, String requestId, Outlet outlet) {
        switch (failure) {
            case CompletionException wrapper
            when wrapper.getCause() != null -> report(wrapper.getCause(), requestId, outlet);
            case CancellationException _ -> {}
            case ApiError error -> outlet.fail(error);
            default -> {
                LOG.errorf(failure, "request %s failed in the router", requestId);
                outlet.fail(ApiError.of(500, "internal_error", "The server failed on this request; see its log."));
            }
        }
    }
}
