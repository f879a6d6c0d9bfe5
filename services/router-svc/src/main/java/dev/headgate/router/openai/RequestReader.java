package dev.headgate.router.openai;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.openai.CompletionRequest.Delivery;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/** Turns a body into a {@link CompletionRequest}, or throws the {@link ApiError} that says what is wrong with it. */
final class RequestReader {
    private static final int MAX_STOP_STRINGS = 32;
    private static final int MAX_STOP_CHARS = 256;
    private static final int MAX_STOP_TOKEN_IDS = 256;
    private static final int MAX_SALT_CHARS = 1024;

    /** Below this, sampling is greedy in all but name, and dividing by the temperature could overflow. */
    private static final float MIN_TEMPERATURE = 1e-5f;

    private final Field request;
    private final Endpoint endpoint;
    private final ServedModel model;

    RequestReader(byte[] body, Endpoint endpoint, ServedModel model) {
        this.request = RequestJson.parse(body);
        this.endpoint = endpoint;
        this.model = model;
    }

    /** @param contextTokens the most that prompt and output may take together */
    CompletionRequest read(String requestId, int contextTokens) {
        Field modelName = request.get("model");
        if (modelName.isPresent()) {
            model.requireName(modelName.text());
        }
        Unsupported.refuseInRequest(request, endpoint);
        Sampling sampling = sampling();
        long maxTokens = Math.min(tokenLimit("max_tokens"), tokenLimit("max_completion_tokens"));
        int[] stopTokenIds = stopTokenIds();
        List<String> stopStrings = stopStrings();
        Delivery delivery = delivery();
        boolean returnTokenIds = request.get("return_token_ids").flag();
        boolean spellTokensAsIds = request.get("return_tokens_as_token_ids").flag();

        Optional<String> salt = cacheSalt();
        // Last, because it is the only costly step.
        int[] promptIds = new PromptReader(request.get(endpoint.promptKey), model, contextTokens).read(endpoint);
        int outputTokens = (int) Math.min(maxTokens, contextTokens - promptIds.length);
        Generation generation = Generation.of(requestId, promptIds, outputTokens, stopTokenIds, sampling);
        return new CompletionRequest(
                endpoint,
                salt.map(generation::within).orElse(generation),
                stopStrings,
                delivery,
                returnTokenIds,
                spellTokensAsIds);
    }

    private Optional<String> cacheSalt() {
        Field salt = request.get("cache_salt");
        if (!salt.isPresent()) {
            return Optional.empty();
        }
        // An empty one is more likely a variable that was not set than a wish to share with all who made that mistake.
        if (salt.text().isEmpty() || salt.text().length() > MAX_SALT_CHARS) {
            throw salt.invalid("must have from 1 to " + MAX_SALT_CHARS + " characters");
        }
        return Optional.of(salt.text());
    }

    private long tokenLimit(String key) {
        return request.get(key).integer(1, Long.MAX_VALUE, Long.MAX_VALUE);
    }

    private Sampling sampling() {
        float temperature = request.get("temperature").number(0, 2, 1);
        long randomSeed = ThreadLocalRandom.current().nextLong();
        return new Sampling(
                temperature < MIN_TEMPERATURE ? 0 : temperature,
                request.get("top_p").number(0, 1, 1),
                (int) Math.max(0, request.get("top_k").integer(-1, Integer.MAX_VALUE, 0)),
                request.get("min_p").number(0, 1, 0),
                request.get("presence_penalty").number(-2, 2, 0),
                request.get("frequency_penalty").number(-2, 2, 0),
                request.get("repetition_penalty").number(0.01, 100, 1),
                request.get("seed").integer(Long.MIN_VALUE, Long.MAX_VALUE, randomSeed),
                topLogprobs());
    }

    private int topLogprobs() {
        Field logprobs = request.get("logprobs");
        if (endpoint == Endpoint.COMPLETIONS) {
            return (int) logprobs.integer(0, Sampling.MAX_TOP_LOGPROBS, Sampling.NO_LOGPROBS);
        }
        Field top = request.get("top_logprobs");
        int count = (int) top.integer(0, Sampling.MAX_TOP_LOGPROBS, 0);
        if (logprobs.flag()) {
            return count;
        }
        if (count > 0) {
            throw top.invalid("needs 'logprobs' to be true");
        }
        return Sampling.NO_LOGPROBS;
    }

    private int[] stopTokenIds() {
        int[] eosIds = request.get("ignore_eos").flag() ? new int[0] : model.eosIds();
        Field extra = request.get("stop_token_ids");
        if (!extra.isPresent()) {
            return eosIds;
        }
        int[] extraIds = extra.tokenIds(model.vocabSize());
        if (extraIds.length > MAX_STOP_TOKEN_IDS) {
            throw extra.invalid("must have at most " + MAX_STOP_TOKEN_IDS + " entries");
        }
        return IntStream.concat(IntStream.of(eosIds), IntStream.of(extraIds))
                .distinct()
                .toArray();
    }

    private List<String> stopStrings() {
        Field stop = request.get("stop");
        if (!stop.isPresent()) {
            return List.of();
        }
        if (stop.value().isTextual()) {
            return List.of(stopString(stop));
        }
        if (!stop.value().isArray()) {
            throw stop.wrongType("a string or a list of strings");
        }
        return stop.list(MAX_STOP_STRINGS).stream()
                .map(RequestReader::stopString)
                .toList();
    }

    private static String stopString(Field stop) {
        String text = stop.text();
        if (text.isEmpty() || text.length() > MAX_STOP_CHARS) {
            throw stop.invalid("must have from 1 to " + MAX_STOP_CHARS + " characters");
        }
        return text;
    }

    private Delivery delivery() {
        Field options = request.get("stream_options");
        boolean usage = options.get("include_usage").flag();
        boolean runningUsage = options.get("continuous_usage_stats").flag();
        if (!request.get("stream").flag()) {
            return Delivery.WHOLE;
        }
        if (!usage) {
            return Delivery.STREAM;
        }
        return runningUsage ? Delivery.STREAM_WITH_RUNNING_USAGE : Delivery.STREAM_THEN_USAGE;
    }
}
