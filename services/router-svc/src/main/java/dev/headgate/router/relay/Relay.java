package dev.headgate.router.relay;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.request.Passthrough;
import dev.headgate.router.request.Usage;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One client's request on its way through other engines, across its attempts. It is made on any thread, and then
 * belongs to the dispatcher's loop until its request has ended.
 */
public final class Relay implements Passthrough {
    /** No id equals it. It only tells the forecast that the output may end before its limit. */
    private static final int[] ANY_STOP = {-1};

    private final EngineRequest request;
    private final @Nullable String adapter;
    private final PromptEstimator estimator;
    private final PromptEstimator.Estimate estimate;
    private final int maxTokens;
    private final boolean mayStopEarly;
    private final @Nullable Transcript transcript;
    private final Consumer<byte[]> client;
    private Continuation lastMethod = Continuation.NONE;
    private boolean started;
    private int outputTokens;
    private @Nullable Answer answer;

    /**
     * @param adapter the name of a LoRA adapter, as its engine takes it; null for the model itself
     * @param contextTokens the most that one prompt and its output may take together
     * @param client gets a stream's events, from the first token up to the last finish reason
     */
    public Relay(
            EngineRequest request,
            JsonNode body,
            @Nullable String adapter,
            PromptEstimator estimator,
            int contextTokens,
            Consumer<byte[]> client) {
        EngineRoute route = request.route();
        this.request = request;
        this.adapter = adapter;
        this.estimator = estimator;
        long sequences = route.generates() ? Math.max(1, request.listedPrompts()) : Integer.MAX_VALUE;
        this.estimate = estimator.estimate(route, body, sequences * contextTokens);
        this.maxTokens = Math.clamp(route.outputLimit(body).orElse(contextTokens), 1, Math.max(1, contextTokens));
        this.mayStopEarly =
                route.generates() && !route.sampling(body).path("ignore_eos").asBoolean();
        this.transcript = Transcript.of(request, body);
        this.client = client;
    }

    /** What admission and placement go by. */
    public Generation standIn(String requestId) {
        Generation generation = Generation.of(
                requestId,
                estimate.ids(),
                maxTokens,
                mayStopEarly ? ANY_STOP : new int[0],
                Sampling.greedy(Sampling.NO_LOGPROBS));
        return generation.within(adapter + " " + request.body().get("cache_salt"));
    }

    public EngineRequest request() {
        return request;
    }

    public @Nullable String adapter() {
        return adapter;
    }

    /** Without its media, whose size is a mere guess. */
    public long estimatedTextTokens() {
        return estimate.textTokens();
    }

    /** Those that the client has been sent. */
    public int outputTokens() {
        return outputTokens;
    }

    @Override
    public boolean canMove() {
        return canMoveTo(lastMethod);
    }

    public boolean canMoveTo(Continuation method) {
        return !started || (transcript != null && transcript.allows(method));
    }

    /**
     * Begins an attempt.
     *
     * @param method how its engine continues a stream
     * @param asksForUsage whether its engine counts a stream's tokens only on request
     */
    public ReplyReader attempt(Continuation method, boolean asksForUsage) {
        lastMethod = method;
        answer = null;
        EngineRequest sent = request;
        int earlierTokens = 0;
        if (transcript != null && started) {
            earlierTokens = transcript.tokens(method);
            sent = transcript.continued(request, method);
        } else if (transcript != null) {
            transcript.clear();
        }
        if (transcript != null && method == Continuation.TOKEN_IDS) {
            sent = sent.with("return_token_ids", true);
        }
        JsonNode options = sent.body().get("stream_options");
        boolean hidesUsage = asksForUsage
                && sent.streamed()
                && sent.route().hasChoices()
                && !options.path("include_usage").asBoolean();
        if (hidesUsage) {
            sent = sent.with(
                    "stream_options",
                    (options instanceof ObjectNode given ? given : Trees.object()).put("include_usage", true));
        }
        return new ReplyReader(this, sent, transcript, earlierTokens, hidesUsage);
    }

    /** Once the request has ended: a whole reply, the rest of a stream, or the last engine's error. */
    public @Nullable Answer answer() {
        return answer;
    }

    void keep(Answer last) {
        answer = last;
    }

    boolean started() {
        return started;
    }

    void send(byte[] events, int tokens) {
        started = true;
        outputTokens += tokens;
        client.accept(events);
    }

    /**
     * The engine's own count. That of a request with several choices may be of only one of them.
     *
     * @param whole whether the engine is known not to have cut the prompt
     */
    Usage count(ReplyFacts facts, int earlierTokens, boolean whole) {
        int estimated = estimate.ids().length;
        int prompt =
                facts.promptTokens == ReplyFacts.UNKNOWN ? estimated : Math.max(0, facts.promptTokens - earlierTokens);
        if (request.choices() > 1) {
            prompt = request.listedPrompts() > 1 && prompt < estimated / 2 ? estimated : prompt;
        } else if (whole
                && facts.promptTokens != ReplyFacts.UNKNOWN
                && request.route().generates()) {
            estimator.learn(request.route(), estimate.weight(), prompt);
        }
        return new Usage(
                prompt,
                Math.clamp(facts.cachedTokens, 0, prompt),
                earlierTokens + Math.max(facts.completionTokens, facts.seenTokens));
    }
}
