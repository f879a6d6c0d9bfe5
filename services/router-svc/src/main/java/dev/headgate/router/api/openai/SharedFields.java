package dev.headgate.router.api.openai;

import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.InferenceRequest;
import dev.headgate.router.models.SamplingDefaults;
import dev.headgate.router.models.ServedModel;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads the fields that have the same names on OpenAI's routes and on SGLang's own.
 *
 * @param options where the sampling settings are: the body itself, or SGLang's {@code sampling_params}
 */
public record SharedFields(Field body, Field options, ServedModel model) {
    private static final int MAX_STOP_STRINGS = 32;
    private static final int MAX_STOP_CHARS = 256;
    private static final int MAX_STOP_TOKEN_IDS = 256;
    private static final int MAX_SALT_CHARS = 1024;
    private static final int MAX_BIASES = 1024;
    private static final Pattern TOKEN_ID = Pattern.compile("0|[1-9]\\d{0,8}");

    /** Below this, sampling is greedy in all but name, and dividing by the temperature could overflow. */
    private static final float MIN_TEMPERATURE = 1e-5f;

    /** OpenAI's two names, and SGLang's. */
    private static final List<String> LIMIT_KEYS = List.of("max_tokens", "max_completion_tokens", "max_new_tokens");

    public InferenceRequest request(
            InferenceRequest.Prompt prompt, Sampling sampling, long maxTokens, InferenceRequest.Echo echo) {
        String alias = body.get("rid").textOrNull();
        return new InferenceRequest(
                prompt,
                sampling,
                maxTokens,
                choicesPerPrompt(),
                new InferenceRequest.Stops(
                        stopStrings(),
                        stopTokenIds(),
                        options.get("ignore_eos").flag(),
                        minTokens(maxTokens),
                        options.get("include_stop_str_in_output").flag()
                                || options.get("no_stop_trim").flag()),
                OutputFormFields.read(body, options),
                echo,
                tokenOptions(),
                cacheSalt(),
                alias == null ? null : Field.shorten(alias, MAX_SALT_CHARS),
                body.get("stream").flag());
    }

    public InferenceRequest.RawPrompt rawPrompt(Field prompt) {
        return new InferenceRequest.RawPrompt(
                prompt, body.get("add_special_tokens").flag(true));
    }

    public Sampling sampling(String seedKey, int topLogprobs) {
        SamplingDefaults defaults = model.sampling();
        float temperature = options.get("temperature").number(0, 2, defaults.temperature());
        return new Sampling(
                temperature < MIN_TEMPERATURE ? 0 : temperature,
                options.get("top_p").number(0, 1, defaults.topP()),
                (int) Math.max(0, options.get("top_k").integer(-1, Integer.MAX_VALUE, defaults.topK())),
                options.get("min_p").number(0, 1, defaults.minP()),
                options.get("presence_penalty").number(-2, 2, 0),
                options.get("frequency_penalty").number(-2, 2, 0),
                options.get("repetition_penalty")
                        .number(
                                0.01,
                                100,
                                options.get("repeat_penalty").number(0.01, 100, defaults.repetitionPenalty())),
                options.get(seedKey)
                        .integer(
                                Long.MIN_VALUE,
                                Long.MAX_VALUE,
                                ThreadLocalRandom.current().nextLong()),
                topLogprobs,
                new Steering(bias(), null, false));
    }

    /** The lowest of the limits that are given. llama.cpp's is no limit at -1. */
    public long maxTokens(long fallback) {
        Stream<Field> llamaCpp = Stream.of(options.get("n_predict"))
                .filter(limit -> limit.value().asInt() != -1);
        return Stream.concat(LIMIT_KEYS.stream().map(options::get), llamaCpp)
                .filter(Field::isPresent)
                .mapToLong(limit -> limit.integer(1, Long.MAX_VALUE, fallback))
                .min()
                .orElse(fallback);
    }

    private int minTokens(long maxTokens) {
        long most = Math.min(maxTokens, Integer.MAX_VALUE);
        return (int) Math.max(
                options.get("min_tokens").integer(0, most, 0),
                options.get("min_new_tokens").integer(0, most, 0));
    }

    private InferenceRequest.TokenOptions tokenOptions() {
        Field kept = options.get("truncate_prompt_tokens");
        if (kept.integer(InferenceRequest.TokenOptions.WHAT_FITS, Integer.MAX_VALUE, 1) == 0) {
            throw kept.invalid("must be at least 1, or -1 for what fits");
        }
        Field scores = options.get("prompt_logprobs");
        int alternatives = (int) scores.integer(0, Sampling.MAX_TOP_LOGPROBS, Sampling.NO_LOGPROBS);
        boolean streamed = body.get("stream").flag();
        if (streamed && alternatives > 0) {
            throw scores.invalid("cannot be streamed");
        }
        return new InferenceRequest.TokenOptions(
                (int) kept.integer(-1, Integer.MAX_VALUE, InferenceRequest.TokenOptions.WHOLE),
                streamed ? Sampling.NO_LOGPROBS : alternatives,
                !options.get("skip_special_tokens").flag(true));
    }

    private int choicesPerPrompt() {
        int choices = (int) options.get("n").integer(1, InferenceRequest.MAX_CHOICES, 1);
        Field bestOf = options.get("best_of");
        if (bestOf.integer(1, Long.MAX_VALUE, 1) > choices) {
            throw bestOf.unsupported("leave it out or make it equal to 'n'");
        }
        return choices;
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

    /** An empty one is more likely a variable that was not set than a wish to share with all who made that mistake. */
    private @Nullable String cacheSalt() {
        Field salt = body.get("cache_salt");
        return salt.isPresent() ? bounded(salt, MAX_SALT_CHARS) : null;
    }

    private List<Integer> stopTokenIds() {
        Field given = options.get("stop_token_ids");
        int[] ids = given.isPresent() ? given.tokenIds(model.vocabSize()) : new int[0];
        if (ids.length > MAX_STOP_TOKEN_IDS) {
            throw given.invalid("must have at most " + MAX_STOP_TOKEN_IDS + " entries");
        }
        return IntStream.of(ids).boxed().toList();
    }

    private List<String> stopStrings() {
        Field stop = options.get("stop");
        if (stop.isPresent() && !stop.value().isTextual() && !stop.value().isArray()) {
            throw stop.wrongType("a string or a list of strings");
        }
        List<Field> given =
                stop.value().isArray() ? stop.list(MAX_STOP_STRINGS) : stop.isPresent() ? List.of(stop) : List.of();
        return given.stream().map(each -> bounded(each, MAX_STOP_CHARS)).toList();
    }

    private static String bounded(Field field, int maxChars) {
        String text = field.text();
        if (text.isEmpty() || text.length() > maxChars) {
            throw field.invalid("must have from 1 to " + maxChars + " characters");
        }
        return text;
    }
}
