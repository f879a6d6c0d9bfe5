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

    private static final List<Rule> ON_BOTH_ROUTES = List.of(
            number(1, "n best_of length_penalty typical_p"),
            number(0, "min_tokens min_new_tokens no_repeat_ngram_size"),
            number(-1, "logprob_start_len"),
            flag(false, """
                    echo use_beam_search include_stop_str_in_output no_stop_trim continue_final_message
                    return_hidden_states return_logprob"""),
            flag(true, "skip_special_tokens add_generation_prompt"),
            new Rule("empty", Unsupported::isEmpty, """
                    suffix logit_bias tools functions documents chat_template chat_template_kwargs bad_words
                    logits_processors custom_logit_processor lora_path stop_regex regex ebnf guided_regex
                    guided_grammar guided_choice structured_outputs structural_tag"""),
            new Rule("null", _ -> false, """
                    audio prediction web_search_options reasoning_effort verbosity json_schema guided_json
                    allowed_token_ids truncate_prompt_tokens prompt_logprobs prompt_embeds input_ids"""),
            new Rule(
                    "\"none\" or \"auto\"",
                    value -> is(value, "none") || is(value, "auto"),
                    "tool_choice function_call"),
            new Rule("{\"type\": \"text\"}", value -> is(value.path("type"), "text"), "response_format"),
            new Rule(
                    "[\"text\"]",
                    value -> value.isArray() && value.valueStream().allMatch(modality -> is(modality, "text")),
                    "modalities"));

    private static final List<Rule> ON_CHAT = List.of(flag(false, "add_special_tokens"));
    private static final List<Rule> ON_COMPLETIONS =
            List.of(flag(true, "add_special_tokens"), number(0, "top_logprobs"));
    private static final List<Rule> IN_MESSAGES =
            List.of(new Rule("empty", Unsupported::isEmpty, "tool_calls function_call audio refusal"));

    private Unsupported() {}

    static void refuseInRequest(Field request, Endpoint endpoint) {
        refuse(request, ON_BOTH_ROUTES);
        refuse(
                request,
                switch (endpoint) {
                    case CHAT -> ON_CHAT;
                    case COMPLETIONS -> ON_COMPLETIONS;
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
