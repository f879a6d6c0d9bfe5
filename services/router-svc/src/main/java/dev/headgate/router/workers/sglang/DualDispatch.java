package dev.headgate.router.workers.sglang;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.ServerEvent;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.workers.engine.Adapter;
import dev.headgate.router.workers.engine.EngineClient;
import dev.headgate.router.workers.engine.ReplyListener;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.ObjIntConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Sends one request to both halves at once, since each waits for the other in a bootstrap room, and aborts both together. */
final class DualDispatch implements Cancellable {
    /** Prefill's reply may end just after decode's. Closing it before that could abort another request's transfer. */
    private static final Duration PREFILL_LINGER = Duration.ofSeconds(5);

    private static final String PROMPT_LOGPROBS = "input_token_logprobs";

    private final Loop loop;
    private final Adapter.Listener listener;
    private final NamedRequest prefill;
    private final NamedRequest decode;

    /** By prompt. Only prefill has them, so decode's reply waits until they are here. Null if nobody asked. */
    private final @Nullable Map<Integer, JsonNode> promptLogprobs;

    private final List<Runnable> deferred = new ArrayList<>();
    private boolean prefilled;
    private boolean decoded;

    DualDispatch(
            Sglang prefillEngine,
            EngineClient decodeClient,
            String id,
            EngineRequest request,
            Adapter.Listener listener) {
        this.loop = decodeClient.loop();
        this.listener = listener;
        JsonNode wanted = request.body().get("return_logprob");
        this.promptLogprobs = request.route() == EngineRoute.GENERATE
                        && (wanted.asBoolean() || wanted.valueStream().anyMatch(JsonNode::asBoolean))
                ? new HashMap<>()
                : null;
        EngineRequest both = request.with(
                        "bootstrap_host",
                        forEachPrompt(
                                request,
                                () -> prefillEngine.client().listing().url().getHost()))
                .with("bootstrap_port", forEachPrompt(request, prefillEngine::bootstrapPort))
                .with(
                        "bootstrap_room",
                        forEachPrompt(request, () -> ThreadLocalRandom.current().nextLong(Long.MAX_VALUE)));
        this.prefill = new NamedRequest(prefillEngine.client(), id, both, new PrefillReply());
        this.decode = new NamedRequest(decodeClient, id, both, new DecodeReply());
    }

    private static @Nullable Object forEachPrompt(EngineRequest request, Supplier<@Nullable Object> value) {
        return request.listedPrompts() == 0
                ? value.get()
                : Stream.generate(value).limit(request.listedPrompts()).toList();
    }

    @Override
    public void cancel() {
        decode.cancel();
        if (decoded && !prefilled) {
            loop.schedule(PREFILL_LINGER, prefill::cancel);
        } else {
            prefill.cancel();
        }
    }

    private final class PrefillReply implements ReplyListener {
        @Override
        public void onEvents(List<ServerEvent> events) {
            events.stream()
                    .filter(event -> !event.isDone())
                    .forEach(event -> read(new Answer(200, "application/json", event.data())));
        }

        @Override
        public void onStreamEnd() {
            prefilled = true;
            listener.onPrefilled();
            deferred.forEach(Runnable::run);
        }

        @Override
        public void onWhole(Answer answer) {
            if (read(answer)) {
                onStreamEnd();
            }
        }

        @Override
        public void onLost(String reason) {
            listener.onPrefillFailed(null, reason);
        }

        /** False if it tells of a failure. */
        private boolean read(Answer part) {
            JsonNode reply = part.tree();
            boolean aborted = reply.findValues("finish_reason").stream()
                    .anyMatch(reason -> (reason.isObject() ? reason.path("type") : reason)
                            .asText()
                            .equals("abort"));
            if (!part.isOk() || reply.hasNonNull("error") || aborted) {
                listener.onPrefillFailed(part, "it aborted the request");
                return false;
            }
            if (promptLogprobs != null) {
                forEachMetaInfo(reply, (meta, index) -> promptLogprobs.putIfAbsent(index, meta.path(PROMPT_LOGPROBS)));
            }
            return true;
        }
    }

    private final class DecodeReply implements ReplyListener {
        @Override
        public void onEvents(List<ServerEvent> events) {
            afterPrefill(() -> listener.onEvents(
                    promptLogprobs == null
                            ? events
                            : events.stream()
                                    .map(event ->
                                            event.isDone() ? event : event.with(merged(Trees.parse(event.data()))))
                                    .toList()));
        }

        @Override
        public void onStreamEnd() {
            decoded = true;
            afterPrefill(listener::onStreamEnd);
        }

        @Override
        public void onWhole(Answer answer) {
            decoded = answer.isOk();
            if (decoded && promptLogprobs != null) {
                afterPrefill(() -> listener.onWhole(Answer.json(200, merged(answer.tree()))));
            } else {
                listener.onWhole(answer);
            }
        }

        @Override
        public void onLost(String reason) {
            listener.onLost(reason);
        }

        private void afterPrefill(Runnable step) {
            if (promptLogprobs == null || prefilled) {
                step.run();
            } else {
                deferred.add(step);
            }
        }

        private JsonNode merged(JsonNode reply) {
            forEachMetaInfo(reply, (meta, index) -> {
                if (requireNonNull(promptLogprobs).get(index) instanceof ArrayNode first) {
                    meta.set(
                            PROMPT_LOGPROBS,
                            first.deepCopy()
                                    .addAll(meta.path(PROMPT_LOGPROBS)
                                            .valueStream()
                                            .toList()));
                }
            });
            return reply;
        }
    }

    /** A list of prompts has a list for its whole reply, and an index in each event. */
    private static void forEachMetaInfo(JsonNode reply, ObjIntConsumer<ObjectNode> action) {
        List<JsonNode> parts = reply.isArray() ? reply.valueStream().toList() : List.of(reply);
        for (int at = 0; at < parts.size(); at++) {
            if (parts.get(at).get("meta_info") instanceof ObjectNode meta) {
                action.accept(meta, parts.get(at).path("index").asInt(at));
            }
        }
    }
}
