package dev.headgate.router.api.openai;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.api.http.Field;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Parameters of OpenAI, vLLM, SGLang and llama.cpp that would change the result and that we do not implement. Each is refused
 * unless its value asks for nothing, since clients send such defaults unbidden. Keys are separated by spaces.
 */
public final class Unsupported {
    private record Rule(String key, String neutral, Predicate<JsonNode> isNeutral) {}

    public static final Unsupported NONE = new Unsupported(List.of());
    public static final Unsupported COMMON = NONE.unless(1, "length_penalty typical_p n_cmpl")
            .unless(0, """
                    no_repeat_ngram_size mirostat dry_multiplier xtc_probability dynatemp_range
                    n_indent t_max_predict_ms""")
            .unless(-1, "thinking_token_budget thinking_budget_tokens")
            .unless(false, "use_beam_search return_hidden_states")
            .unlessEmpty("""
                    suffix documents chat_template bad_words image_data audio_data video_data
                    logits_processors custom_logit_processor lora_path lora stop_regex""")
            .unlessNull("""
                    audio prediction web_search_options verbosity allowed_token_ids
                    prompt_embeds input_embeds token_ids_logprob logprob_token_ids repetition_detection""")
            .with(
                    "[\"text\"]",
                    value -> value.isArray() && value.valueStream().allMatch(each -> is(each, "text")),
                    "modalities");
    public static final Unsupported OUTSIDE_CHAT = COMMON.unlessEmpty("tools functions chat_template_kwargs")
            .unless(false, "continue_final_message")
            .unless(true, "add_generation_prompt")
            .with("\"none\" or \"auto\"", Unsupported::demandsNoCall, "tool_choice function_call");

    private final List<Rule> rules;

    private Unsupported(List<Rule> rules) {
        this.rules = rules;
    }

    public void refuseIn(Field object) {
        for (Rule rule : rules) {
            Field field = object.get(rule.key());
            if (field.isPresent() && !rule.isNeutral().test(field.value())) {
                throw field.unsupported("leave it out or make it " + rule.neutral());
            }
        }
    }

    public Unsupported unless(int neutral, String keys) {
        return with(Integer.toString(neutral), value -> value.isNumber() && value.doubleValue() == neutral, keys);
    }

    public Unsupported unless(boolean neutral, String keys) {
        return with(Boolean.toString(neutral), value -> value.isBoolean() && value.booleanValue() == neutral, keys);
    }

    public Unsupported unlessEmpty(String keys) {
        return with("empty", value -> is(value, "") || (value.isContainerNode() && value.isEmpty()), keys);
    }

    public Unsupported unlessNull(String keys) {
        return with("null", _ -> false, keys);
    }

    private Unsupported with(String neutral, Predicate<JsonNode> isNeutral, String keys) {
        Stream<Rule> added = Stream.of(keys.strip().split("\\s+")).map(key -> new Rule(key, neutral, isNeutral));
        return new Unsupported(Stream.concat(rules.stream(), added).toList());
    }

    private static boolean demandsNoCall(JsonNode choice) {
        return is(choice, "none") || is(choice, "auto");
    }

    private static boolean is(JsonNode value, String text) {
        return text.equals(value.textValue());
    }
}
