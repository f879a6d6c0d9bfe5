package dev.headgate.router.openai;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Grammar;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import dev.headgate.router.openai.CompletionRequest.Delivery;
import dev.headgate.router.tools.CallSyntax;
import dev.headgate.router.tools.ReplySplitter;
import dev.headgate.router.tools.Thinking;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Turns a body into a {@link CompletionRequest}, or throws the {@link ApiError} that says what is wrong with it. */
final class RequestReader {
    private static final int MAX_STOP_STRINGS = 32;
    private static final int MAX_STOP_CHARS = 256;
    private static final int MAX_STOP_TOKEN_IDS = 256;
    private static final int MAX_SALT_CHARS = 1024;

    /** Below this, sampling is greedy in all but name, and dividing by the temperature could overflow. */
    private static final float MIN_TEMPERATURE = 1e-5f;

    private static final int MAX_CHOICES = 256;
    private static final int MAX_BIASES = 1024;
    private static final int SGLANG_MAX_TOKENS = 128;
    private static final Pattern TOKEN_ID = Pattern.compile("0|[1-9]\\d{0,8}");

    private final Field request;
    /** Where the sampling settings are: SGLang's own route has an object for them. */
    private final Field options;

    private final Endpoint endpoint;
    private final ServedModel model;

    RequestReader(byte[] body, Endpoint endpoint, ServedModel model) {
        this.request = RequestJson.parse(body);
        this.endpoint = endpoint;
        this.options = endpoint == Endpoint.GENERATE ? request.get("sampling_params") : request;
        this.model = model;
    }

    /** @param contextTokens the most that prompt and output may take together */
    CompletionRequest read(String requestId, int contextTokens) {
        Field modelName = request.get("model");
        if (modelName.isPresent()) {
            model.requireName(modelName.text());
        }
        Unsupported.refuseInRequest(request, options, endpoint);
        CompletionRequest.Echo echo = echo();
        long maxTokens = echo == CompletionRequest.Echo.PROMPT_ONLY ? 1 : maxTokens();
        int outputs = outputsPerPrompt();
        List<String> stopStrings = stopStrings();
        Delivery delivery = delivery();
        boolean returnTokenIds = request.get("return_token_ids").flag();
        boolean spellTokensAsIds = request.get("return_tokens_as_token_ids").flag();
        Optional<String> salt = cacheSalt();
        String alias = request.get("rid").isPresent()
                ? Field.shorten(request.get("rid").text(), MAX_SALT_CHARS)
                : null;
        Sampling unsteered = sampling();
        Map<Integer, Float> bias = bias();

        // Last, because these are the costly steps.
        ChatReader.Chat chat = endpoint == Endpoint.CHAT ? new ChatReader(request, model).read() : null;
        Grammar grammar = Constraint.read(options, chat);
        int[] stopTokenIds = stopTokenIds(grammar != null);
        var reader = new PromptReader(promptField(), model, contextTokens);
        List<int[]> prompts = chat == null
                ? reader.prompts(
                        MAX_CHOICES / outputs, request.get("add_special_tokens").flag(true))
                : List.of(reader.chat(chat.text()));

        boolean scores = echo != CompletionRequest.Echo.NONE && unsteered.topLogprobs() != Sampling.NO_LOGPROBS;
        Sampling sampling = unsteered.with(unsteered.seed(), new Steering(bias, grammar, scores));
        List<Generation> generations = new ArrayList<>();
        for (int[] ids : prompts) {
            Generation generation = Generation.of(
                    requestId, ids, (int) Math.min(maxTokens, contextTokens - ids.length), stopTokenIds, sampling);
            generation = salt.map(generation::within).orElse(generation);
            // A cached token has no logits, so a prompt that is to be scored shares no page.
            generations.add(scores ? generation.within(requestId + " " + generations.size()) : generation);
        }
        return new CompletionRequest(
                endpoint,
                requestId,
                alias,
                generations,
                chat == null && reader.isBatch(),
                outputs,
                stopStrings,
                splitters(chat),
                delivery,
                echo,
                returnTokenIds,
                spellTokensAsIds);
    }

    private static Supplier<ReplySplitter> splitters(ChatReader.@Nullable Chat chat) {
        Thinking thinking = chat == null ? Thinking.NEVER : chat.thinking();
        CallSyntax syntax = chat == null ? null : chat.tools().syntax();
        int mostCalls = chat == null ? 0 : chat.tools().mostCalls();
        return () -> new ReplySplitter(thinking, syntax, mostCalls);
    }

    private Field promptField() {
        Field ids = request.get("input_ids");
        if (ids.isPresent() && request.get(endpoint.promptKey).isPresent()) {
            throw ids.invalid("cannot be given together with '" + endpoint.promptKey + "'");
        }
        return ids.isPresent() ? ids : request.get(endpoint.promptKey);
    }

    private CompletionRequest.Echo echo() {
        if (!request.get("echo").flag()) {
            return CompletionRequest.Echo.NONE;
        }
        return request.get("max_tokens").integer(0, Long.MAX_VALUE, 1) == 0
                ? CompletionRequest.Echo.PROMPT_ONLY
                : CompletionRequest.Echo.PROMPT_THEN_OUTPUT;
    }

    private long maxTokens() {
        return endpoint == Endpoint.GENERATE
                ? options.get("max_new_tokens").integer(1, Long.MAX_VALUE, SGLANG_MAX_TOKENS)
                : Math.min(tokenLimit("max_tokens"), tokenLimit("max_completion_tokens"));
    }

    private int outputsPerPrompt() {
        int outputs = (int) options.get("n").integer(1, MAX_CHOICES, 1);
        Field bestOf = options.get("best_of");
        if (bestOf.integer(1, Long.MAX_VALUE, 1) > outputs) {
            throw bestOf.unsupported("leave it out or make it equal to 'n'");
        }
        return outputs;
    }

    private Map<Integer, Float> bias() {
        Field given = options.get("logit_bias");
        Map<Integer, Float> bias = new HashMap<>();
        if (given.isPresent()) {
            if (given.object().value().size() > MAX_BIASES) {
                throw given.invalid("must have at most " + MAX_BIASES + " entries");
            }
            given.value().forEachEntry((id, _) -> {
                if (!TOKEN_ID.matcher(id).matches() || Integer.parseInt(id) >= model.vocabSize()) {
                    throw given.invalid("must have token ids from 0 to " + (model.vocabSize() - 1) + " as its keys");
                }
                bias.put(Integer.valueOf(id), given.get(id).number(-100, 100, 0));
            });
        }
        return bias;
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
        SamplingDefaults defaults = model.sampling();
        float temperature = options.get("temperature").number(0, 2, defaults.temperature());
        long randomSeed = ThreadLocalRandom.current().nextLong();
        return new Sampling(
                temperature < MIN_TEMPERATURE ? 0 : temperature,
                options.get("top_p").number(0, 1, defaults.topP()),
                (int) Math.max(0, options.get("top_k").integer(-1, Integer.MAX_VALUE, defaults.topK())),
                options.get("min_p").number(0, 1, defaults.minP()),
                options.get("presence_penalty").number(-2, 2, 0),
                options.get("frequency_penalty").number(-2, 2, 0),
                options.get("repetition_penalty").number(0.01, 100, defaults.repetitionPenalty()),
                options.get(endpoint == Endpoint.GENERATE ? "sampling_seed" : "seed")
                        .integer(Long.MIN_VALUE, Long.MAX_VALUE, randomSeed),
                topLogprobs());
    }

    private int topLogprobs() {
        if (endpoint == Endpoint.GENERATE) {
            int count = (int) request.get("top_logprobs_num").integer(0, Sampling.MAX_TOP_LOGPROBS, 0);
            return request.get("return_logprob").flag() ? count : Sampling.NO_LOGPROBS;
        }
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

    /** @param constrained whether a grammar applies, after whose end nothing but EOS can come */
    private int[] stopTokenIds(boolean constrained) {
        int[] eosIds = options.get("ignore_eos").flag() && !constrained ? new int[0] : model.eosIds();
        Field extra = options.get("stop_token_ids");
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
        Field stop = options.get("stop");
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
        Field streaming = request.get("stream_options");
        boolean usage = streaming.get("include_usage").flag();
        boolean runningUsage = streaming.get("continuous_usage_stats").flag();
        if (!request.get("stream").flag()) {
            return Delivery.WHOLE;
        }
        if (!usage) {
            return Delivery.STREAM;
        }
        return runningUsage ? Delivery.STREAM_WITH_RUNNING_USAGE : Delivery.STREAM_THEN_USAGE;
    }
}
