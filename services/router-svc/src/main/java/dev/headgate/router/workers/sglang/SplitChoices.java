package dev.headgate.router.workers.sglang;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.Body;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.ServerEvent;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.workers.engine.Adapter;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** SGLang's halves refuse {@code n} above 1. This sends one request for each choice, and makes one reply of theirs. */
final class SplitChoices implements Cancellable {
    interface Sender {
        Cancellable send(String id, EngineRequest request, Adapter.Listener listener);
    }

    private final String id;
    private final EngineRequest request;
    private final Adapter.Listener listener;
    private final List<Cancellable> parts = new ArrayList<>();
    private final SortedMap<Integer, JsonNode> choices = new TreeMap<>();

    /** The reply, or the last chunk, that carries the summed usage. */
    private @Nullable ObjectNode summary;

    private int unprefilled;
    private int unfinished;

    SplitChoices(String id, EngineRequest request, Adapter.Listener listener, Sender sender) {
        this.id = id;
        this.request = request;
        this.listener = listener;
        this.unprefilled = request.choicesPerPrompt();
        this.unfinished = request.choicesPerPrompt();
        for (int choice = 0; choice < request.choicesPerPrompt(); choice++) {
            // The request's own id with as many digits replaced, so that none begins another.
            String partId = HexFormat.of().toHexDigits((short) choice) + id.substring(4);
            parts.add(sender.send(partId, single(choice), new Part(choice)));
        }
    }

    private EngineRequest single(int choice) {
        Body body = request.body();
        if (body.get("sampling_params") instanceof ObjectNode sampling) {
            body = body.with("sampling_params", sampling.put("n", 1));
        } else {
            JsonNode seed = body.get("seed");
            body = (seed.isIntegralNumber() ? body.with("seed", seed.longValue() + choice) : body).with("n", 1);
        }
        return new EngineRequest(
                request.route(), request.headers(), body, request.streamed(), request.listedPrompts(), 1);
    }

    @Override
    public void cancel() {
        parts.forEach(Cancellable::cancel);
    }

    /** Each has computed the prompt, which counts once. */
    private void addUsage(ObjectNode reply) {
        if (summary == null) {
            summary = reply;
        } else if (summary.get("usage") instanceof ObjectNode usage) {
            int more = reply.at("/usage/completion_tokens").asInt();
            Stream.of("completion_tokens", "total_tokens")
                    .forEach(field -> usage.put(field, usage.path(field).asInt() + more));
        }
    }

    private final class Part implements Adapter.Listener {
        private final int choice;

        Part(int choice) {
            this.choice = choice;
        }

        /** Choices are numbered prompt by prompt. */
        private int indexOf(int prompt) {
            return prompt * request.choicesPerPrompt() + choice;
        }

        private void renumber(JsonNode reply) {
            if (reply instanceof ObjectNode object && !object.has("error")) {
                (object.has("choices") ? object.put("id", id).path("choices").valueStream() : Stream.of(reply))
                        .filter(JsonNode::isObject)
                        .forEach(one -> ((ObjectNode) one)
                                .put("index", indexOf(one.path("index").asInt())));
            }
        }

        @Override
        public void onEvents(List<ServerEvent> events) {
            List<ServerEvent> passed = new ArrayList<>();
            for (ServerEvent event : events) {
                if (!event.isDone() && Trees.parse(event.data()) instanceof ObjectNode chunk) {
                    renumber(chunk);
                    if (chunk.hasNonNull("usage") && chunk.path("choices").isEmpty()) {
                        addUsage(chunk);
                    } else {
                        passed.add(event.with(chunk));
                    }
                }
            }
            listener.onEvents(passed);
        }

        @Override
        public void onStreamEnd() {
            if (--unfinished == 0) {
                listener.onEvents(summary == null ? List.of() : List.of(new ServerEvent(null, Trees.bytes(summary))));
                listener.onStreamEnd();
            }
        }

        @Override
        public void onWhole(Answer answer) {
            JsonNode reply = answer.tree();
            if (!reply.isContainerNode() || reply.has("error")) {
                listener.onWhole(answer);
                return;
            }
            JsonNode listed = reply.has("choices") ? reply.path("choices") : reply;
            List<JsonNode> own = listed.isArray() ? listed.valueStream().toList() : List.of(listed);
            IntStream.range(0, own.size()).forEach(prompt -> choices.put(indexOf(prompt), own.get(prompt)));
            if (reply instanceof ObjectNode object && object.has("choices")) {
                renumber(object);
                addUsage(object);
            }
            if (--unfinished == 0) {
                ArrayNode all = Trees.object().arrayNode().addAll(choices.values());
                listener.onWhole(Answer.json(200, summary == null ? all : summary.set("choices", all)));
            }
        }

        @Override
        public void onLost(String reason) {
            listener.onLost(reason);
        }

        @Override
        public void onPrefilled() {
            if (--unprefilled == 0) {
                listener.onPrefilled();
            }
        }

        @Override
        public void onPrefillFailed(@Nullable Answer answer, String reason) {
            listener.onPrefillFailed(answer, reason);
        }
    }
}
