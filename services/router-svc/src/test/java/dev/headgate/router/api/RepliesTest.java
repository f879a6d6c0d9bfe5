package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.COMPLETIONS;
import static dev.headgate.router.api.ApiServer.EOS;
import static dev.headgate.router.api.ApiServer.encode;
import static dev.headgate.router.api.ApiServer.ints;
import static dev.headgate.router.api.ApiServer.json;
import static dev.headgate.router.api.ApiServer.parse;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.ApiServer.Answer;
import dev.headgate.router.request.EndReason;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RepliesTest {
    private static final String TEXT = "/choices/0/text";
    private static final String FINISH_REASON = "/choices/0/finish_reason";
    private static final int F = 72;
    private static final int G = 73;

    /** The three bytes of 水, a token each. */
    private static final int[] WATER = {165, 111, 115};

    @RegisterExtension
    final ApiServer api = new ApiServer();

    @Test
    void streamedAndWholeTextEqualTheReferenceText() throws Exception {
        for (JsonNode expected : ApiServer.expectedCases()) {
            api.generator.answerWith(ints(expected.get("output_ids")));
            String body = "{'prompt': " + expected.get("prompt_ids") + ", 'ignore_eos': true, 'return_token_ids': true";

            JsonNode whole = api.post(COMPLETIONS, body + "}").choice();
            Answer stream = api.post(COMPLETIONS, body + ", 'stream': true}");

            assertThat(whole.get("text")).isEqualTo(expected.get("output_text"));
            assertThat(whole.get("token_ids")).isEqualTo(expected.get("output_ids"));
            assertThat(whole.get("prompt_token_ids")).isEqualTo(expected.get("prompt_ids"));
            assertThat(String.join("", stream.streamed(TEXT)))
                    .isEqualTo(whole.get("text").textValue());
            assertThat(stream.chunks().stream().flatMapToInt(c -> IntStream.of(ints(c.at("/choices/0/token_ids")))))
                    .containsExactlyElementsOf(
                            IntStream.of(ints(whole.get("token_ids"))).boxed().toList());
        }
    }

    @Test
    void aChatReplyHasOpenAisShapeAndCountsItsSilentEosToken() throws Exception {
        api.generator.answerWith(F, G, EOS);

        Answer answer = api.chat("'return_token_ids': true");

        var generation = api.generator.nextRun().generation;
        int promptTokens = generation.promptIds().length;
        assertThat(answer.header("x-request-id")).isEqualTo(generation.requestId());
        assertThat(answer.json()).isEqualTo(json("""
                        {'id': 'chatcmpl-%s', 'object': 'chat.completion', 'created': %s, 'model': 'fixtures/llama',
                         'choices': [{'index': 0, 'message': {'role': 'assistant', 'content': 'fg', 'refusal': null},
                                      'logprobs': null, 'finish_reason': 'stop', 'token_ids': [72, 73, 2]}],
                         'prompt_token_ids': %s,
                         'usage': {'prompt_tokens': %d, 'completion_tokens': 3, 'total_tokens': %d,
                                   'prompt_tokens_details': {'cached_tokens': 1}}}
                        """.formatted(
                        generation.requestId(),
                        answer.json().get("created"),
                        Arrays.toString(generation.promptIds()),
                        promptTokens,
                        promptTokens + 3)));
    }

    @Test
    void aChatStreamSendsTheRoleWithTheFirstTokenAndNoUsageUnasked() throws Exception {
        api.generator.answerWith(F, G, F);

        Answer answer = api.chat("'stream': true, 'max_tokens': 2");

        assertThat(answer.streamed("/choices/0/delta/role")).containsExactly("assistant", "", "");
        assertThat(answer.streamed("/choices/0/delta/content")).containsExactly("f", "g", "");
        assertThat(answer.streamed(FINISH_REASON)).containsExactly("", "", "length");
        assertThat(answer.streamed("/object")).containsOnly("chat.completion.chunk");
        assertThat(answer.streamed("/id")).containsOnly("chatcmpl-" + answer.header("x-request-id"));
        assertThat(answer.chunks()).noneMatch(chunk -> chunk.has("usage"));
    }

    @Test
    void usageComesInALastChunkWithoutChoicesWhenAsked() throws Exception {
        api.generator.answerWith(F, G);

        List<JsonNode> chunks = api.complete("'stream': true, 'stream_options': {'include_usage': true}")
                .chunks();
        Answer running = api.complete(
                "'stream': true, 'stream_options': {'include_usage': true, 'continuous_usage_stats': true}");

        assertThat(chunks.getLast().get("choices")).isEqualTo(json("[]"));
        assertThat(chunks.getLast().get("usage"))
                .isEqualTo(api.complete("").json().get("usage"));
        assertThat(chunks.subList(0, 3)).allMatch(chunk -> chunk.get("usage").isNull());
        assertThat(running.streamed("/usage/completion_tokens")).containsExactly("1", "2", "2", "2");
    }

    @Test
    void aCharacterSplitOverTokensIsSentWhole() throws Exception {
        api.generator.answerWith(WATER[0], WATER[1], WATER[2], WATER[0]);

        assertThat(api.complete("'stream': true").streamed(TEXT)).containsExactly("", "", "水", "", "�");
    }

    @Test
    void aStopStringEndsTheReplyAtTheTokenThatCompletesIt() throws Exception {
        String text = "The keeper lifts the 水門 gate.";
        int[] ids = encode(text);
        api.generator.answerWith(ids);
        for (int start = 0; start + 4 <= text.length(); start++) {
            String stop = text.substring(start, start + 4);
            String fields = "'stop': ['never', '" + stop + "']";
            int tokens = 1;
            while (!ApiServer.MODEL
                    .tokenizer()
                    .decode(Arrays.copyOf(ids, tokens))
                    .contains(stop)) {
                tokens++;
            }

            Answer whole = api.complete(fields);
            Answer stream = api.complete(fields + ", 'stream': true");

            assertThat(whole.json().at(TEXT).textValue()).isEqualTo(text.substring(0, text.indexOf(stop)));
            assertThat(whole.json().at(FINISH_REASON).textValue()).isEqualTo("stop");
            assertThat(whole.json().at("/usage/completion_tokens").intValue()).isEqualTo(tokens);
            assertThat(String.join("", stream.streamed(TEXT))).isEqualTo(text.substring(0, text.indexOf(stop)));
            assertThat(String.join("", stream.streamed(FINISH_REASON))).isEqualTo("stop");
            assertThat(api.generator.nextRun().awaitStop()).isEqualTo(ScriptedGenerator.FINISHED_EARLY);
        }
    }

    @Test
    void textHeldForAStopStringThatNeverComesIsSentAtTheEnd() throws Exception {
        api.generator.answerWith(G, F);

        Answer answer = api.complete("'stop': 'fx', 'stream': true");

        assertThat(answer.streamed(TEXT)).containsExactly("g", "", "f");
        assertThat(answer.streamed(FINISH_REASON)).endsWith("length");
    }

    @Test
    void anOrdinaryTokenGivesNoTextWhenItIsAStopToken() throws Exception {
        api.generator.answerWith(F, G, F);

        JsonNode choice = api.complete("'stop_token_ids': [73]").choice();

        assertThat(choice.get("text").textValue()).isEqualTo("f");
        assertThat(choice.get("finish_reason").textValue()).isEqualTo("stop");
    }

    @Test
    void chatLogprobsGiveEachTokenWithItsBytes() throws Exception {
        api.generator.answerWith(WATER[0]);
        JsonNode expected = json("""
                [{'token': 'bytes:\\\\xe6', 'logprob': -1.0, 'bytes': [230], 'top_logprobs': [
                    {'token': 'bytes:\\\\xe6', 'logprob': -1.0, 'bytes': [230]},
                    {'token': 'bytes:\\\\xe7', 'logprob': -2.0, 'bytes': [231]}]}]""");
        String fields = "'logprobs': true, 'top_logprobs': 2";

        assertThat(api.chat(fields).choice().at("/logprobs/content")).isEqualTo(expected);
        assertThat(api.chat(fields + ", 'stream': true").chunks().getFirst().at("/choices/0/logprobs/content"))
                .isEqualTo(expected);
    }

    @Test
    void completionLogprobsHaveOffsetsInCodePointsAndAlwaysTheChosenToken() throws Exception {
        api.generator.answerWith(175, 256, 237, 235, F, EOS);

        JsonNode logprobs = api.complete("'logprobs': 0").choice().get("logprobs");

        assertThat(logprobs.get("text_offset")).isEqualTo(json("[0, 0, 0, 0, 1, 2]"));
        assertThat(logprobs.get("token_logprobs")).isEqualTo(json("[-1.0, -1.0, -1.0, -1.0, -1.0, -1.0]"));
        assertThat(logprobs.at("/tokens/5").textValue()).isEqualTo("<|im_end|>");
        assertThat(logprobs.at("/top_logprobs/4")).isEqualTo(json("{'f': -1.0}"));
    }

    @Test
    void tokensAreSpelledAsIdsOnRequest() throws Exception {
        JsonNode logprobs = api.complete("'logprobs': 2, 'return_tokens_as_token_ids': true")
                .choice()
                .get("logprobs");

        assertThat(logprobs.get("tokens")).isEqualTo(json("['token_id:72']"));
        assertThat(logprobs.get("top_logprobs")).isEqualTo(json("[{'token_id:72': -1.0, 'token_id:73': -2.0}]"));
    }

    @Test
    void paddingTokensStayDistinctAndTheirLogprobsFinite() throws Exception {
        api.generator.script = run -> {
            float[] values = {-0.5f, Float.NEGATIVE_INFINITY, Float.NaN};
            run.emit(F, new Token.Logprobs(-0.5f, new int[] {F, 600, 601}, values));
            run.finish(FinishReason.LENGTH);
        };

        assertThat(api.complete("'logprobs': 3").choice().at("/logprobs/top_logprobs/0"))
                .isEqualTo(json("{'f': -0.5, 'token_id:600': -9999.0, 'token_id:601': -9999.0}"));
    }

    @Test
    void aLongReplyKeepsEveryAlternative() throws Exception {
        api.generator.answerWith(IntStream.range(3, 490).toArray());

        JsonNode top = api.complete("'logprobs': 20").choice().at("/logprobs/top_logprobs");

        assertThat(top).hasSize(487).allMatch(alternatives -> alternatives.size() == 20);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRefusalBeforeTheFirstTokenIsARealStatus(boolean stream) throws Exception {
        var refusal = new EndReason.Failed(EndReason.Cause.QUEUE_FULL, "The queue is full.", Duration.ofMillis(1200));
        api.generator.script = run -> run.fail(refusal);

        Answer answer = api.chat("'stream': " + stream);

        assertThat(answer.assertError(429, "queue_full", null)).isEqualTo("The queue is full.");
        assertThat(answer.header("retry-after")).isEqualTo("2");
        assertThat(answer.header("retry-after-ms")).isEqualTo("1200");
        assertThat(answer.header("x-should-retry")).isNull();
    }

    @Test
    void aRequestThatRanOutOfAttemptsTellsClientsNotToRetry() throws Exception {
        api.generator.script =
                run -> run.fail(new EndReason.Failed(EndReason.Cause.ATTEMPTS_EXHAUSTED, "Gave up.", null));

        assertThat(api.chat("'stream': false").header("x-should-retry")).isEqualTo("false");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aDeadlineThatNoRetryCouldMeetTellsClientsNotToRetry(boolean stream) throws Exception {
        var refusal = new EndReason.Failed(EndReason.Cause.DEADLINE_UNREACHABLE, "It needs 9 s.", null);
        api.generator.script = run -> run.fail(refusal);

        Answer answer = api.chat("'stream': " + stream);

        answer.assertError(429, "deadline_unreachable", null);
        assertThat(answer.header("x-should-retry")).isEqualTo("false");
        assertThat(answer.header("retry-after")).isNull();
    }

    @Test
    void aFailureAfterTheFirstTokenNeverLooksLikeAFinishedReply() throws Exception {
        api.generator.script = run -> {
            run.emit(F);
            run.fail(new EndReason.Failed(EndReason.Cause.NO_WORKER, "No worker is left.", null));
        };

        List<String> events = api.complete("'stream': true").events();
        Answer whole = api.complete("");

        assertThat(events).hasSize(2);
        assertThat(parse(events.getFirst()).at(FINISH_REASON).isNull()).isTrue();
        assertThat(parse(events.getLast()).at("/error/code").textValue()).isEqualTo("no_worker");
        whole.assertError(503, "no_worker", null);
        assertThat(whole.header("retry-after")).isNull();
    }

    @Test
    void aBugOnTheTokenPathIsA500AndStopsTheWork() throws Exception {
        api.generator.script = run -> run.emit(F, new Token.Logprobs(0, new int[] {F}, new float[0]));

        api.complete("'stream': true, 'logprobs': 1").assertError(500, "internal_error", null);

        assertThat(api.generator.nextRun().awaitStop()).isInstanceOf(EndReason.Cause.class);
        assertThat(api.warnings).singleElement().asString().contains("failed in the router");
        api.warnings.clear();
    }
}
