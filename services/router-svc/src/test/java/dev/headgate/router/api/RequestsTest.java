package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.CHAT;
import static dev.headgate.router.api.ApiServer.COMPLETIONS;
import static dev.headgate.router.api.ApiServer.CONTEXT_TOKENS;
import static dev.headgate.router.api.ApiServer.FIXTURE;
import static dev.headgate.router.api.ApiServer.encode;
import static dev.headgate.router.api.ApiServer.ints;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.api.ApiServer.Answer;
import dev.headgate.router.models.ServedModel;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.OptionalInt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RequestsTest {
    @RegisterExtension
    final ApiServer api = new ApiServer();

    @TempDir
    Path folder;

    @Test
    void chatMessagesBecomeTheReferencePromptIds() throws Exception {
        JsonNode expected = ApiServer.expectedCases().get(7);

        Generation generation = started(api.post(CHAT, "{'messages': " + expected.get("messages") + "}"));

        assertThat(generation.promptIds()).isEqualTo(ints(expected.get("prompt_ids")));
    }

    @Test
    void textPartsTheDeveloperRoleAndASilentAssistantAreRendered() throws Exception {
        Generation generation = started(api.post(CHAT, """
                {'messages': [{'role': 'developer', 'content': 'Be brief.'},
                              {'role': 'assistant', 'content': null, 'tool_calls': []},
                              {'role': 'user', 'content': [{'type': 'text', 'text': 'a'}, {'type': 'text', 'text': '🌊'}]}]}
                """));

        assertThat(generation.promptIds()).isEqualTo(encode("""
                <|im_start|>system
                Be brief.<|im_end|>
                <|im_start|>assistant
                <|im_end|>
                <|im_start|>user
                a
                🌊<|im_end|>
                <|im_start|>assistant
                """));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "'role': 'assistant', 'content': [{'type': 'refusal', 'refusal': 'No.'}]",
                "'role': 'assistant', 'content': null, 'refusal': 'No.'",
                "'role': 'assistant', 'content': [{'type': 'output_text', 'text': 'No.', 'annotations': []}]",
                "'role': 'assistant', 'content': [{'type': 'input_text', 'text': 'No.'}]",
                "'role': 'assistant', 'content': [{'type': 'thinking', 'thinking': 'No.', 'signature': 'x'}]",
                "'role': 'assistant', 'content': [{'type': 'thinking', 'thinking': [{'type': 'text', 'text': 'No.'}]}]",
                "'role': 'assistant', 'content': [{'type': 'reasoning', 'text': 'No.'}]",
                "'role': 'assistant', 'content': [{'text': 'No.'}]",
                "'role': 'assistant', 'content': ['No.']",
                "'role': 'assistant', 'content': {'type': 'text', 'text': 'No.'}",
                "'role': 'Assistant', 'content': 'No.', 'refusal': null, 'audio': null, 'function_call': null, 'tool_calls': null"
            })
    void aReplayedAnswerIsItsTextHoweverItIsWrapped(String message) throws Exception {
        assertThat(started(api.post(CHAT, "{'messages': [{" + message + "}]}")).promptIds())
                .isEqualTo(encode("<|im_start|>assistant\nNo.<|im_end|>\n<|im_start|>assistant\n"));
    }

    @Test
    void aWholeNumberMayHaveAPointOrAnExponent() throws Exception {
        Generation generation = started(api.post(COMPLETIONS, """
                {'prompt': [5.0, 6], 'max_tokens': 4.0, 'top_k': 40.0, 'seed': 1e3, 'n': 1.0, 'stop_token_ids': [9.0]}"""));

        assertThat(generation.promptIds()).containsExactly(5, 6);
        assertThat(generation.maxTokens()).isEqualTo(4);
        assertThat(generation.sampling().topK()).isEqualTo(40);
        assertThat(generation.sampling().seed()).isEqualTo(1000);
        assertThat(generation.stopTokenIds()).contains(9);
    }

    @Test
    void aBodyIsTheSameWithAByteOrderMarkAndWindowsLineEnds() throws Exception {
        assertThat(started(api.post(COMPLETIONS, "\uFEFF{\r\n\t'prompt': 'é'\r\n}\r\n"))
                        .promptIds())
                .isEqualTo(encode("é"));
    }

    @Test
    void otherServersNamesForTheLimitAndThePenaltyHold() throws Exception {
        assertThat(started(api.chat("'n_predict': 5, 'max_tokens': 9")).maxTokens())
                .isEqualTo(5);
        assertThat(started(api.chat("'n_predict': -1, 'max_new_tokens': 6")).maxTokens())
                .isEqualTo(6);
        assertThat(started(api.post("/generate", "{'text': 'a', 'sampling_params': {'max_tokens': 200}}"))
                        .maxTokens())
                .isEqualTo(200);
        assertThat(started(api.chat("'repeat_penalty': 1.5")).sampling().repetitionPenalty())
                .isEqualTo(1.5f);
    }

    @ParameterizedTest
    @ValueSource(strings = {"'The keeper'", "['The keeper']", "[291, 399]", "[[291, 399]]"})
    void aPromptIsTextOrIdsAloneOrInAListOfOne(String prompt) throws Exception {
        assertThat(started(api.post(COMPLETIONS, "{'prompt': " + prompt + "}")).promptIds())
                .containsExactly(291, 399);
    }

    @Test
    void onlyCompletionsGetTheTokenizersOwnSpecialTokens() throws Exception {
        var tokenizer = (ObjectNode) ApiServer.parse(Files.readString(FIXTURE.resolve("tokenizer.json")));
        tokenizer.set("post_processor", ApiServer.json("""
                {'type': 'TemplateProcessing', 'pair': [],
                 'single': [{'SpecialToken': {'id': '<|endoftext|>', 'type_id': 0}}, {'Sequence': {'id': 'A', 'type_id': 0}}],
                 'special_tokens': {'<|endoftext|>': {'id': '<|endoftext|>', 'ids': [0], 'tokens': ['<|endoftext|>']}}}
                """));
        serveFixtureWith("tokenizer.json", tokenizer.toString());

        assertThat(started(api.post(COMPLETIONS, "{'prompt': 'f'}")).promptIds())
                .containsExactly(0, 72);
        assertThat(started(api.chat("")).promptIds()).doesNotContain(0);
        assertThat(api.post(COMPLETIONS, "{'prompt': ['f', '<|endoftext|>f', [0, 72]], 'echo': true, 'max_tokens': 0}")
                        .json()
                        .findValuesAsText("text"))
                .as("an echo, which has only those that the client sent")
                .containsExactly("f", "<|endoftext|>f", "<|endoftext|>f");
    }

    @Test
    void aModelWithoutATemplateCompletesButDoesNotChat() throws Exception {
        serveFixtureWith("tokenizer_config.json", "{}");

        assertThat(api.chat("").assertError(400, "no_chat_template", "messages"))
                .contains("/v1/completions");
        assertThat(api.complete("").status()).isEqualTo(200);
    }

    @Test
    void aTemplateThatRefusesTheMessagesGivesItsReason() throws Exception {
        serveFixtureWith("tokenizer_config.json", "{\"chat_template\": \"{{ raise_exception('Take turns') }}\"}");

        assertThat(api.chat("").assertError(400, "invalid_value", "messages")).contains("Take turns");
    }

    @Test
    void samplingParametersReachTheCluster() throws Exception {
        Generation generation = started(api.chat("""
                'model': 'fixtures/llama', 'temperature': 0.5, 'top_p': 0.9, 'top_k': 40, 'min_p': 0.1,
                'presence_penalty': -1, 'frequency_penalty': 2, 'repetition_penalty': 1.1, 'seed': -9007199254740993,
                'logprobs': true, 'top_logprobs': 3, 'max_completion_tokens': 9, 'ignore_eos': true"""));

        assertThat(generation.sampling())
                .isEqualTo(new Sampling(0.5f, 0.9f, 40, 0.1f, -1, 2, 1.1f, -9007199254740993L, 3));
        assertThat(generation.maxTokens()).isEqualTo(9);
        assertThat(generation.stopTokenIds()).isEmpty();
    }

    @Test
    void defaultsSampleTheWholeVocabularyWithAFreshSeedAndId() throws Exception {
        Generation first = started(api.complete(""));
        Generation second = started(api.complete("'top_k': -1"));

        for (Generation generation : new Generation[] {first, second}) {
            long seed = generation.sampling().seed();
            assertThat(generation.sampling()).isEqualTo(new Sampling(1, 1, 0, 0, 0, 0, 1, seed, Sampling.NO_LOGPROBS));
            assertThat(generation.stopTokenIds()).containsExactly(2, 0);
        }
        assertThat(first.sampling().seed()).isNotEqualTo(second.sampling().seed());
        assertThat(first.requestId()).isNotEqualTo(second.requestId());
    }

    @Test
    void aVanishingTemperatureIsGreedy() throws Exception {
        assertThat(started(api.complete("'temperature': 1e-40")).sampling().temperature())
                .isZero();
    }

    @Test
    void anOmittedOrOversizedLimitIsTheRemainingContext() throws Exception {
        assertThat(started(api.complete("")).maxTokens()).isEqualTo(CONTEXT_TOKENS - 3);
        assertThat(started(api.complete("'max_tokens': 99999999999")).maxTokens())
                .isEqualTo(CONTEXT_TOKENS - 3);

        api.generator.maxSequenceTokens = OptionalInt.of(4);
        assertThat(started(api.complete("")).maxTokens()).isEqualTo(1);
    }

    @Test
    void neutralNullAndUnknownFieldsAreTolerated() throws Exception {
        String fields = """
                'n': 1, 'best_of': 1, 'echo': false, 'suffix': '', 'logit_bias': {}, 'tools': [], 'tool_choice': 'auto',
                'response_format': {'type': 'text'}, 'modalities': ['text'], 'min_tokens': 0, 'stop': [],
                'stop_token_ids': [], 'chat_template_kwargs': {}, 'lora_path': null, 'logprobs': null, 'model': null,
                'temperature': null, 'stream_options': null, 'user': 'me', 'novel': {'deep': [1e999]}""";

        assertThat(api.chat(fields).status()).isEqualTo(200);
        assertThat(api.complete(fields).status()).isEqualTo(200);
    }

    @Test
    void theContentTypeDoesNotMatter() throws Exception {
        Answer answer = api.send(api.request(COMPLETIONS)
                .header("Content-Type", "application/x-www-form-urlencoded")
                .POST(BodyPublishers.ofString("{\"prompt\": \"100%\"}")));

        assertThat(started(answer).promptIds()).isEqualTo(encode("100%"));
    }

    @Test
    void aLongTextThatFitsIsTokenizedWhole() throws Exception {
        String text = " machine".repeat(CONTEXT_TOKENS - 1);

        assertThat(started(api.post(COMPLETIONS, "{'prompt': '" + text + "'}")).promptIds())
                .hasSize(CONTEXT_TOKENS - 1)
                .containsOnly(407);
    }

    @Test
    void theDefaultLimitsAdmitAPromptOf512KTokens() throws Exception {
        api.serve(ServedModel.load(
                ModelFolder.local(FIXTURE),
                "long",
                new ServedModel.Options(Optional.of(1 << 20), Optional.empty(), false, true)));
        String ids = "[" + "511, ".repeat((512 << 10) - 1) + "511]";

        assertThat(started(api.post(COMPLETIONS, "{'prompt': " + ids + "}")).promptIds())
                .hasSize(512 << 10);
    }

    @Test
    void aLoadingServerAsksToComeBack() throws Exception {
        api.serve();

        Answer answer = api.chat("");
        answer.assertError(503, "model_loading", null);
        assertThat(answer.header("retry-after")).isEqualTo("2");
    }

    @Test
    void wrongMethodsAndModelsGetOpenAisErrorBody() throws Exception {
        api.chat("'model': '" + "x".repeat(10_000) + "'").assertError(404, "model_not_found", "model");
        api.get(CHAT).assertError(405, "method_not_allowed", null);
        assertThat(api.get(CHAT).header("allow")).isEqualTo("POST");
    }

    private Generation started(Answer answer) throws InterruptedException {
        assertThat(answer.status()).as(answer.response().body()).isEqualTo(200);
        return api.generator.nextRun().generation;
    }

    private void serveFixtureWith(String changedFile, String content) throws Exception {
        for (String file : new String[] {"config.json", "tokenizer.json", "tokenizer_config.json"}) {
            Files.copy(FIXTURE.resolve(file), folder.resolve(file));
        }
        Files.writeString(folder.resolve(changedFile), content);
        api.serve(ServedModel.load(ModelFolder.local(folder), "changed", ServedModel.Options.DEFAULT));
    }
}
