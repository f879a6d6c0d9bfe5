package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNull;

import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.BodyBudget;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.RequestId;
import dev.headgate.router.api.http.RequestJson;
import dev.headgate.router.api.http.ResponseStream;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.RelayedModel;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Tenant;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.ext.web.RoutingContext;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One request: receive it, read it, generate, reply. The client may leave at any point. */
final class Exchange {
    /** @param dialect null if only other engines have the route */
    record Endpoint(
            String path, ErrorFormat errors, @Nullable Dialect dialect) {}

    private final ApiRoutes.Shared shared;
    private final RoutingContext routing;
    private final Context context;
    private final Endpoint endpoint;
    private final Map<String, String> passedHeaders;
    private final RequestHeaders headers;
    private final String requestId;
    private final ResponseStream response;

    /** @param keptBytes what the responder holds until the request has ended */
    private record Read(Generator generator, Responder responder, long keptBytes) {}

    private record Running(Generator.Handle handle, Responder responder, BodyBudget.Lease memory) {}

    /** From when the request has been read until it has ended. */
    private @Nullable Running running;

    /** Volatile so that the text pool can skip a request that nobody waits for. */
    private volatile boolean abandoned;

    Exchange(ApiRoutes.Shared shared, RoutingContext routing, Endpoint endpoint, RequestHeaders headers) {
        this.shared = shared;
        this.routing = routing;
        this.context = routing.vertx().getOrCreateContext();
        this.endpoint = endpoint;
        this.passedHeaders = RelayResponder.passedHeaders(routing.request().headers());
        this.headers = headers;
        this.requestId = RequestId.of(routing.response());
        this.response = new ResponseStream(
                routing, shared.limits(), endpoint.errors(), () -> abandon(EndReason.Cause.CLIENT_STALLED));
    }

    /** Succeeds once nothing is left to write. */
    Future<Void> run() {
        // This also fires when the reply ends, by which time nothing runs unless a bug cut the reply short.
        routing.addEndHandler(_ -> abandon(EndReason.Cause.CLIENT_LEFT));
        shared.readBody(routing, headers.tenant(), this::read)
                .map(this::generate)
                .onFailure(failure -> {
                    reportEarlyEnd(failure);
                    response.fail(failure);
                });
        return response.done();
    }

    /** On the text pool. */
    private Read read(byte[] bytes) {
        requireClient();
        Field body = RequestJson.parse(bytes);
        ModelRegistry.Match match = RequestedModel.match(shared.models(), body);
        var caller = new Dialect.Caller(requestId, headers.tenant());
        Dialect dialect = endpoint.dialect();
        try {
            return switch (match.model()) {
                case ModelRegistry.Entry served
                when dialect != null -> prepare(dialect.read(body, served.model(), caller), served);
                case ModelRegistry.Entry served -> throw noSuchRoute(served);
                case RelayedModel served -> {
                    Dialect.Forwarding forwarding = Optional.ofNullable(dialect)
                            .flatMap(own -> own.forward(body, served, caller))
                            .orElseGet(() -> unchanged(body, served));
                    var responder = new RelayResponder(requestId, forwarding, passedHeaders, match, response, context);
                    yield new Read(served.generator(), responder, bytes.length + forwarding.keptBytes());
                }
            };
        } catch (ApiError error) {
            throw dialect == null ? error : dialect.reworded(error);
        }
    }

    private Read prepare(Dialect.Reading reading, ModelRegistry.Entry served) {
        PreparedRequest request =
                PreparedRequest.of(requestId, reading.request(), served.model(), served.contextTokens());
        ReplyWriter writer = reading.writer().apply(request);
        response.failStreamWith(writer::failure);
        var responder = new TokenResponder(request, new Reply(request, writer, response), response, context);
        return new Read(served.generator(), responder, reading.keptBytes());
    }

    private Dialect.Forwarding unchanged(Field body, RelayedModel served) {
        EngineRoute route = EngineRoute.at(endpoint.path()).orElseThrow(() -> noSuchRoute(served));
        return new Dialect.Forwarding(route, body, EngineReply.UNCHANGED, 0);
    }

    private ApiError noSuchRoute(ModelRegistry.Model model) {
        return ApiError.of(
                404,
                "unknown_url",
                "There is no route " + endpoint.path() + " for the model '" + Field.shorten(model.name()) + "'.");
    }

    private Running generate(Read read) {
        requireClient();
        Responder responder = read.responder();
        GenerationRequest request =
                responder.request(headers.context()).withPrompts(prompt -> prompt.traced(headers.traceParent()));
        BodyBudget.Lease memory = read.keptBytes() == 0
                ? shared.keptBudget().open()
                : shared.keptBudget().take(read.keptBytes());
        Generator.Handle handle = read.generator().start(request, event -> {
            // Always posts, even from the same loop: that keeps the order, and lets start return first.
            if (event instanceof Generator.Ended || responder.hears(event)) {
                context.runOnContext(_ -> onEvent(event));
            }
        });
        running = new Running(handle, responder, memory);
        return running;
    }

    private void onEvent(Generator.Event event) {
        Running now = requireNonNull(running);
        try {
            if (event instanceof Generator.Ended(Outcome outcome)) {
                running = null;
                now.memory().close();
                shared.usages().accept(headers.tenant(), now.responder().usage(outcome));
                now.responder().onEnd(outcome.reason());
            } else {
                now.responder().onEvent(event, now.handle());
            }
        } catch (RuntimeException e) {
            response.fail(e);
        }
    }

    /**
     * Ends the request, if it is this tenant's. Any thread may call it.
     *
     * @param name null for whatever its name is
     */
    void abortIf(Tenant tenant, @Nullable String name) {
        context.runOnContext(_ -> {
            Running now = running;
            if (now != null && tenant.name().equals(headers.tenant().name())) {
                now.responder().abortIfNamed(name, now.handle());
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
            shared.earlyEnds().accept(Outcome.refused(requestId, headers.tenant(), left, 0, null));
        } else if (failure instanceof ApiError error) {
            Stream.of(EndReason.Cause.INTAKE_FULL, EndReason.Cause.TENANT_CONCURRENCY)
                    .filter(cause -> cause.code().equals(error.code()))
                    .map(cause -> new EndReason.Failed(cause, "", error.retryAfter()))
                    .forEach(refusal ->
                            shared.earlyEnds().accept(Outcome.refused(requestId, headers.tenant(), refusal, 0, null)));
        }
    }
}
