package dev.headgate.router.openai;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.function.Predicate;

/**
 * Parameters of OpenAI, vLLM and SGLang that would change the result and that we do not implement. Each is refused
 * unless its value asks for nothing, since clients send such defaults unbidden.
 */
final class Unsupported {
    private record Rule(String neutral, Predicate<JsonNode> isNeutral, List<String> keys) {
        Rule(String neutral, Predicate<JsonNode> isNeutral, String keys) {
            this(neutral, isNeutral, List.of(keys.strip().split("\\s+")));
        }
    }

    private static final List<Rule> ON_EVERY_ROUTE = List.of(
            number(1, "length_penalty typical_p"),
            number(0, "min_tokens min_new_tokens no_repeat_ngram_size"),
            flag(false, """
                    use_beam_search include_stop_str_in_output no_stop_trim continue_final_message
                    return_hidden_states"""),
            flag(true, "skip_special_tokens add_generation_prompt"),
            new Rule("empty", Unsupported::isEmpty, """
                    suffix functions documents chat_template bad_words image_data audio_data video_data
                    logits_processors custom_logit_processor lora_path stop_regex regex ebnf guided_regex
                    guided_grammar guided_choice structured_outputs structural_tag"""),
            new Rule("null", _ -> false, """
                    audio prediction web_search_options verbosity allowed_token_ids truncate_prompt_tokens prompt_logprobs
                    prompt_embeds input_embeds token_ids_logprob"""),
            new Rule("\"none\" or \"auto\"", value -> is(value, "none") || is(value, "auto"), "function_call"),
            new Rule(
                    "[\"text\"]",
                    value -> value.isArray() && value.valueStream().allMatch(modality -> is(modality, "text")),
                    "modalities"));

    private static final Rule NO_TOOLS = new Rule("empty", Unsupported::isEmpty, "tools chat_template_kwargs");
    private static final Rule NO_IDS = new Rule("null", _ -> false, "input_ids");
    private static final List<Rule> ON_CHAT = List.of(NO_IDS, flag(false, "add_special_tokens echo return_logprob"));
    private static final List<Rule> ON_COMPLETIONS =
            List.of(NO_IDS, NO_TOOLS, flag(false, "return_logprob"), number(0, "top_logprobs"));
    private static final List<Rule> ON_GENERATE = List.of(NO_TOOLS, flag(false, "echo return_text_in_logprobs"));
    private static final List<Rule> IN_MESSAGES =
            List.of(new Rule("empty", Unsupported::isEmpty, "function_call audio refusal"));

    private Unsupported() {}

    static void refuseInRequest(Field request, Field options, Endpoint endpoint) {
        refuse(request, ON_EVERY_ROUTE);
        refuse(options, ON_EVERY_ROUTE);
        if (request.get("return_logprob").flag()) {
            refuse(request, List.of(number(-1, "logprob_start_len")));
        }
        refuse(
                request,
                switch (endpoint) {
                    case CHAT -> ON_CHAT;
                    case COMPLETIONS -> ON_COMPLETIONS;
                    case GENERATE -> ON_GENERATE;
                });
    }

    static void refuseInMessage(Field message) {
        refuse(message, IN_MESSAGES);
    }

    private static void refuse(Field object, List<Rule> rules) {
        for (Rule rule : rules) {
            for (String key : rule.keys()) {
                Field field = object.get(key);
                if (field.isPresent() && !rule.isNeutral().test(field.value())) {
                    throw field.unsupported("leave it out or make it " + rule.neutral());
                }
            }
        }
    }

    private static Rule number(int neutral, String keys) {
        return new Rule(Integer.toString(neutral), value -> value.isNumber() && value.doubleValue() == neutral, keys);
    }

    private static Rule flag(boolean neutral, String keys) {
        return new Rule(Boolean.toString(neutral), value -> value.isBoolean() && value.booleanValue() == neutral, keys);
    }

    private static boolean isEmpty(JsonNode value) {
        return is(value, "") || (value.isContainerNode() && value.isEmpty());
    }

    private static boolean is(JsonNode value, String text) {
        return text.equals(value.textValue());
    }
}
