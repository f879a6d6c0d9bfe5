package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Failure.require;
import static dev.headgate.e2e.engines.Wire.json;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import dev.headgate.e2e.engines.Words.Sequence;
import dev.headgate.e2e.harness.Json;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** A request for the model, read in the way that all engines share, and how far it has come. */
final class Job {
    enum State {
        /** Waiting for something other than a slot, such as its other half. */
        ARRIVED,
        QUEUED,
        PREFILLING,
        DECODING
    }

    enum Stop {
        DISCONNECT,
        ABORT_REQUEST,
        DEATH
    }

    /** Longer than any test. */
    private static final Duration LONGEST_WAIT = Duration.ofMinutes(30);

    final Exchange exchange;
    final Route route;
    final JsonNode body;
    /** The body, or the object in it that has the sampling fields. */
    final JsonNode sampling;

    final List<List<Integer>> prompts;
    final int n;
    final boolean stream;
    final List<Sequence> choices = new ArrayList<>();

    /** Null for no limit. */
    Integer maxTokens;

    String id = Wire.newId();
    int rank;
    int cachedTokens;
    /** Whether another engine has computed the prompt. */
    boolean transferred;

    volatile State state = State.ARRIVED;
    volatile Stop stop;

    private final Thread thread = Thread.currentThread();

    Job(Exchange exchange, Route route) {
        this.exchange = exchange;
        this.route = route;
        body = exchange.body();
        sampling = route == Route.GENERATE ? body.path("sampling_params") : body;
        stream = route.generates() && body.path("stream").asBoolean();
        prompts = readPrompts();
        require(!prompts.isEmpty() && prompts.stream().noneMatch(List::isEmpty), "Prompt cannot be empty");
        n = integer("n", 1);
        require(n >= 1, "n must be at least 1, got " + n);
        maxTokens = switch (route) {
            case COMPLETIONS -> integer("max_tokens", 16);
            case CHAT -> integer("max_completion_tokens", integer("max_tokens", null));
            case GENERATE -> integer("max_new_tokens", 128);
            case RESPONSES -> integer("max_output_tokens", null);
            case MESSAGES -> integer("max_tokens", null);
            case EMBEDDINGS, RERANK -> null;
        };
        require(route != Route.MESSAGES || maxTokens != null, "max_tokens: Field required");
        require(maxTokens == null || maxTokens >= 1, "max_tokens must be at least 1, got " + maxTokens + ".");
        for (List<Integer> prompt : prompts) {
            for (int sample = 0; sample < n; sample++) {
                choices.add(new Sequence(prompt, sample));
            }
        }
    }

    private Integer integer(String field, Integer otherwise) {
        if (!sampling.hasNonNull(field)) {
            return otherwise;
        }
        require(sampling.get(field).canConvertToExactIntegral(), field + ": Input should be a valid integer");
        return sampling.get(field).intValue();
    }

    private List<List<Integer>> readPrompts() {
        return switch (route) {
            case COMPLETIONS, GENERATE, EMBEDDINGS ->
                isBatch() ? input().valueStream().map(Job::ids).toList() : List.of(ids(input()));
            case CHAT, MESSAGES -> List.of(conversation(required("messages"), "system"));
            case RESPONSES -> List.of(conversation(required("input"), "instructions"));
            case RERANK ->
                required("documents")
                        .valueStream()
                        .map(document -> Words.ids(required("query").asText() + " " + document.asText()))
                        .toList();
        };
    }

    private JsonNode input() {
        return switch (route) {
            case GENERATE -> required(body.hasNonNull("input_ids") ? "input_ids" : "text");
            case EMBEDDINGS -> required("input");
            default -> required("prompt");
        };
    }

    /** Whether the prompt is a list of prompts, even of one. */
    boolean isBatch() {
        return List.of(Route.COMPLETIONS, Route.GENERATE, Route.EMBEDDINGS).contains(route)
                && input().isArray()
                && !input().path(0).isNumber();
    }

    private JsonNode required(String field) {
        require(body.hasNonNull(field), field + ": Field required");
        return body.get(field);
    }

    private static List<Integer> ids(JsonNode prompt) {
        if (prompt.isTextual()) {
            return Words.ids(prompt.textValue());
        }
        require(prompt.isArray() && prompt.valueStream().allMatch(JsonNode::isInt), "Input should be a valid string");
        return prompt.valueStream().map(JsonNode::intValue).toList();
    }

    private List<Integer> conversation(JsonNode given, String systemField) {
        ArrayNode messages = Json.MAPPER.createArrayNode();
        if (route != Route.CHAT && body.hasNonNull(systemField)) {
            messages.add(json("{role:'system', content:%s}", body.get(systemField)));
        }
        if (route == Route.RESPONSES && given.isTextual()) {
            messages.add(json("{role:'user', content:%s}", given));
        } else {
            require(given.isArray() && !given.isEmpty(), "Messages cannot be empty.");
            require(
                    route == Route.RESPONSES || given.valueStream().allMatch(m -> m.has("role")),
                    "role: Field required");
            given.forEach(messages::add);
        }
        return Words.template(messages, flag("continue_final_message"));
    }

    boolean flag(String field) {
        return body.path(field).asBoolean();
    }

    int promptTokens() {
        return prompts.stream().mapToInt(List::size).sum();
    }

    int outputTokens() {
        return choices.stream().mapToInt(choice -> choice.output.size()).sum();
    }

    boolean holdsSlot() {
        return state == State.PREFILLING || state == State.DECODING;
    }

    /** Makes its thread's next wait throw {@link CancellationException}. The first reason stands. */
    void stop(Stop reason) {
        Monitor.change(() -> stop = stop == null ? reason : stop);
        LockSupport.unpark(thread);
    }

    void await(BooleanSupplier condition) {
        if (!await(condition, LONGEST_WAIT)) {
            throw Failure.ofEngine(500, "Timed out");
        }
    }

    boolean await(BooleanSupplier condition, Duration limit) {
        boolean inTime = Monitor.await(() -> stop != null || condition.getAsBoolean(), limit);
        throwIfStopped();
        return inTime;
    }

    void sleep(Duration time) {
        long deadlineNanos = System.nanoTime() + time.toNanos();
        while (stop == null && deadlineNanos - System.nanoTime() > 0) {
            LockSupport.parkNanos(deadlineNanos - System.nanoTime());
        }
        throwIfStopped();
    }

    private void throwIfStopped() {
        if (stop != null) {
            throw new CancellationException();
        }
    }
}
