package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.trace.Tracing;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.ResponseStream;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.RelayedModel;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.Relay;
import dev.headgate.router.relay.ReplyReader;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.Usage;
import io.vertx.core.Context;
import io.vertx.core.MultiMap;
import io.vertx.core.buffer.Buffer;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** For a model of other engines, whose replies pass through. */
final class RelayResponder implements Responder {
    /** Any other could steer an engine, or is the client's secret. */
    private static final List<String> PASSED_HEADERS = List.of("anthropic-version", "anthropic-beta", Tracing.HEADER);

    private static final int MOST_CHOICES = 4096;

    /** The prompt's size is only an estimate, so one that is nearly too long gets the benefit of the doubt. */
    private static final double SURELY_TOO_LONG = 1.2;

    private final String id;
    private final String model;
    private final @Nullable String alias;
    private final Relay relay;
    private final ResponseStream response;
    private final EngineReply reply;

    RelayResponder(
            String id,
            Dialect.Forwarding forwarding,
            Map<String, String> headers,
            ModelRegistry.Match match,
            ResponseStream response,
            Context loop) {
        Field body = forwarding.body();
        EngineRequest request = EngineRequest.of(forwarding.route(), headers, body.value());
        var served = (RelayedModel) match.model();
        if (request.choicesPerPrompt() > InferenceRequest.MAX_CHOICES || request.choices() > MOST_CHOICES) {
            throw body.get("n")
                    .invalid("must be at most %d, and %d for all prompts together"
                            .formatted(InferenceRequest.MAX_CHOICES, MOST_CHOICES));
        }
        if (body.value().path("background").asBoolean()) {
            throw body.get("background").unsupported("the router could neither limit nor abort such a request");
        }
        this.id = id;
        this.model = served.name();
        this.alias = body.value().path("rid").textValue();
        this.response = response;
        this.reply = forwarding.reply();
        response.failStreamWith(reply::failure);
        this.relay = new Relay(
                request,
                body.value(),
                match.adapter(),
                served.estimator(),
                served.contextTokens(),
                events -> loop.runOnContext(_ -> pass(events)));
        if (served.cutsPrompts()
                && request.route().generates()
                && relay.estimatedTextTokens() > SURELY_TOO_LONG * served.contextTokens()) {
            throw ApiError.badRequest(
                    "context_length_exceeded",
                    null,
                    "The prompt has about %d tokens, and the engine would silently cut it to fit its context of %d."
                            .formatted(relay.estimatedTextTokens(), served.contextTokens()));
        }
    }

    /** Call on the request's event loop. */
    static Map<String, String> passedHeaders(MultiMap headers) {
        return PASSED_HEADERS.stream().filter(headers::contains).collect(Collectors.toMap(name -> name, headers::get));
    }

    private void pass(byte[] events) {
        try {
            response.writeEvent(reply.events(events));
        } catch (RuntimeException e) {
            response.fail(e);
        }
    }

    @Override
    public GenerationRequest request(RequestContext context) {
        return new GenerationRequest(model, List.of(relay.standIn(id)), 1, context, relay);
    }

    @Override
    public boolean hears(Generator.Event event) {
        return false;
    }

    @Override
    public void onEvent(Generator.Event event, Generator.Handle handle) {}

    @Override
    public void onEnd(EndReason reason) {

        Answer answer = relay.answer();
        if (reason instanceof EndReason.Failed failed) {
            fail(failed, answer);
        } else {
            if (requireNonNull(answer).contentType().equals(ReplyReader.EVENT_STREAM)) {
                response.startStream();
            }
            response.end(reply.last(answer));
        }
    }

    @Override
    public Usage usage(Outcome outcome) {
        return outcome.gotOutput()
                ? new Usage(outcome.promptTokens(), outcome.cachedTokens(), outcome.outputTokens())
                : Usage.NONE;
    }

    private void fail(EndReason.Failed failed, @Nullable Answer answer) {
        boolean rejected = failed.cause() == EndReason.Cause.REJECTED_BY_ENGINE
                || failed.cause() == EndReason.Cause.REJECTED_BY_WORKER;
        // An engine that refuses the workers' key may quote it.
        boolean quotable = answer != null && !answer.isOk() && answer.status() != 401 && answer.status() != 403;
        if (answer == null || !quotable || !(rejected || failed.cause() == EndReason.Cause.STREAM_BROKEN)) {
            response.fail(
                    failed.cause() == EndReason.Cause.CLIENT_LEFT
                            ? ApiError.of(400, "aborted", "The request was aborted.")
                            : ApiError.of(failed));
            return;
        }
        Optional<String> message = answer.message();
        if (message.isEmpty()
                || !reply.keepsErrors()
                || !response.refuseWith(answer.status(), Buffer.buffer(answer.body()))) {
            String otherwise =
                    "The engine answered " + relay.request().route().path() + " with status " + answer.status() + ".";
            response.fail(ApiError.of(
                    answer.status(), answer.code().orElse(failed.cause().code()), message.orElse(otherwise)));
        }
    }

    @Override
    public void abortIfNamed(@Nullable String name, Generator.Handle handle) {
        if (name == null || name.equals(alias) || name.contains(id)) {
            handle.cancel(EndReason.Cause.CLIENT_LEFT);
        }
    }
}
