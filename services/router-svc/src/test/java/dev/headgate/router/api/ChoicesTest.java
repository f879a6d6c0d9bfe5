package dev.headgate.router.api;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Usage;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** Several outputs and prompts, and the routes beside OpenAI's. */
class ChoicesTest {
    @RegisterExtension
    final ApiServer api = new ApiServer();

    @Test
    void choicesOfAPromptShareItsCacheAndDifferInTheirSeeds() throws Exception {
        api.complete("'n': 2, 'seed': 3").json();
        ScriptedGenerator.Run first = api.generator.nextRun();
        ScriptedGenerator.Run second = api.generator.nextRun();

        assertThat(second.generation.scope()).isEqualTo(first.generation.scope());
        assertThat(second.generation.sampling().seed()).isEqualTo(4);
        assertThat(second.generation.requestId()).isEqualTo(first.generation.requestId() + "-1");
    }

    @Test
    void theMetricsHearTheUsageOfTheReplyAndNotTheTokensPastAStopString() throws Exception {
        api.generator.answerWith(ApiServer.encode("a b c"));

        JsonNode usage = api.complete("'n': 3, 'stop': ' b'").json().get("usage");

        assertThat(usage.get("completion_tokens").asInt()).isEqualTo(6);
        assertThat(api.usages).containsExactly(new Usage(3, ScriptedGenerator.CACHED_TOKENS, 6));
    }

    @Test
    void theTokenRateJudgesAListOnAllItsPrompts() throws Exception {
        api.restartWithKeys("key", "[{name: one, keys: [k], token-rate: 1000/m}]");
        Function<String, HttpRequest.Builder> prompt = ids -> api.request(ApiServer.COMPLETIONS)
                .header("authorization", "Bearer k")
                .POST(HttpRequest.BodyPublishers.ofString("{\"prompt\": " + ids + "}"));
        String list = "[[5]" + (", " + Collections.nCopies(500, 5)).repeat(40) + "]";
        api.send(prompt.apply("[5]")).json();

        api.send(prompt.apply(list)).assertError(429, "tenant_token_rate", null);
        assertThat(api.tenantRefusals).extracting(Outcome::promptTokens).containsExactly(20_001);

        // Like one prompt of that size, it gets in when the bucket is full, and leaves a debt.
        api.tokenClockNanos.addAndGet(Duration.ofSeconds(1).toNanos());
        api.send(prompt.apply(list)).json();
        api.tokenClockNanos.addAndGet(Duration.ofMinutes(18).toNanos());
        api.send(prompt.apply("[5]")).assertError(429, "tenant_token_rate", null);
    }

    @Test
    void anAbortedListIsRefundedThePromptsThatNeverRan() throws Exception {
        api.restartWithKeys("key", "[{name: one, keys: [k], token-rate: 10/h}]");
        api.generator.answerByHand();
        BiFunction<String, String, HttpRequest.Builder> post = (path, body) ->
                api.request(path).header("authorization", "Bearer k").POST(HttpRequest.BodyPublishers.ofString(body));
        var reply = api.client.sendAsync(
                post.apply("/generate", "{\"input_ids\": [[5], [6, 6, 6, 6, 6, 6, 6, 6]]}")
                        .build(),
                HttpResponse.BodyHandlers.discarding());
        api.generator.nextRun().emit(72);
        api.send(post.apply("/abort_request", "{\"abort_all\": true}")).json();
        reply.join();
        api.generator.answerWith(72);

        api.send(post.apply("/generate", "{\"input_ids\": [6, 6, 6, 6, 6, 6, 6, 6]}"))
                .json();
    }

    @Test
    void choicesComeInOrderAndEachPromptCountsOnce() throws Exception {
        api.generator.script = run -> run.play(run.generation.promptIds()[0], 72);
        String body = "{'prompt': [[40], [41, 41]], 'n': 2, 'return_token_ids': true";

        JsonNode whole = api.post(ApiServer.COMPLETIONS, body + "}").json();
        List<JsonNode> chunks = api.post(
                        ApiServer.COMPLETIONS, body + ", 'stream': true, 'stream_options': {'include_usage': true}}")
                .chunks();

        assertThat(whole.findValuesAsText("index")).containsExactly("0", "1", "2", "3");
        assertThat(whole.findValues("token_ids")).map(ids -> ids.get(0).asInt()).containsExactly(40, 40, 41, 41);
        assertThat(whole.get("usage"))
                .isEqualTo(chunks.getLast().get("usage"))
                .isEqualTo(
                        ApiServer.json(
                                "{'prompt_tokens': 3, 'completion_tokens': 8, 'total_tokens': 11, 'prompt_tokens_details': {'cached_tokens': 2}}"));
        assertThat(chunks)
                .filteredOn(chunk -> chunk.at("/choices/0/finish_reason").isTextual())
                .hasSize(4);
    }

    @Test
    void aTenantsLimitsCountTheRequestOnce() throws Exception {
        api.restartWithKeys("key", "[{name: one, keys: [k], max-concurrent-requests: 1}]");

        ApiServer.Answer answer = api.send(api.request(ApiServer.COMPLETIONS)
                .header("authorization", "Bearer k")
                .POST(HttpRequest.BodyPublishers.ofString(
                        "{\"prompt\": [[5], [6], [7], [8], [9], [10], [11]], \"n\": 3}")));

        assertThat(answer.json().get("choices")).hasSize(21);
    }

    @Test
    void generateStreamsAllTheTextSoFar() throws Exception {
        api.generator.answerWith(ApiServer.encode("a b"));
        String body =
                "{'text': 'Hi', 'rid': 'mine', 'lora_path': null, 'logprob_start_len': -1, 'sampling_params': {'max_new_tokens': 2, 'temperature': 0}";

        JsonNode whole = api.post("/generate", body + "}").json();
        ApiServer.Answer stream = api.post("/generate", body + ", 'stream': true}");

        assertThat(whole.at("/meta_info/finish_reason")).isEqualTo(ApiServer.json("{'type': 'length', 'length': 2}"));
        assertThat(whole.at("/meta_info/id").asText()).isEqualTo("mine");
        assertThat(stream.streamed("/text")).containsExactly("a", "a b", "a b");
        assertThat(stream.chunks().getLast()).isEqualTo(whole);
        assertThat(api.post("/generate", "{'input_ids': [[5], [6]]}").json().isArray())
                .isTrue();
        api.post("/generate", "{'text': 'a', 'sampling_params': {'top_p': 2}}")
                .assertError(400, "invalid_value", "sampling_params.top_p");
    }

    @Test
    void onlyItsOwnTenantCanAbortARequest() throws Exception {
        api.restartWithKeys("key", "[{name: one, keys: [k]}]");
        api.generator.answerByHand();
        BiFunction<String, String, HttpRequest.Builder> as =
                (key, path) -> api.request(path).header("authorization", "Bearer " + key);
        var reply = api.client.sendAsync(
                as.apply("k", "/generate")
                        .POST(HttpRequest.BodyPublishers.ofString("{\"text\": \"a\", \"rid\": \"r\"}"))
                        .build(),
                HttpResponse.BodyHandlers.ofString());
        ScriptedGenerator.Run run = api.generator.nextRun();

        api.send(as.apply("key", "/abort_request").POST(HttpRequest.BodyPublishers.ofString("{\"abort_all\": true}")))
                .json();
        api.send(as.apply("k", "/abort_request").POST(HttpRequest.BodyPublishers.ofString("{\"rid\": \"other\"}")))
                .json();
        run.emit(72);
        api.send(as.apply("k", "/abort_request").POST(HttpRequest.BodyPublishers.ofString("{\"rid\": \"r\"}")))
                .json();

        JsonNode meta = new ApiServer.Answer(reply.join()).json().get("meta_info");
        assertThat(meta.at("/finish_reason/type").asText()).isEqualTo("abort");
        assertThat(meta.get("completion_tokens").asInt()).isOne();
        assertThat(run.awaitStop()).isEqualTo(ScriptedGenerator.FINISHED_EARLY);
    }

    @Test
    void tokenizingGoesThereAndBack() throws Exception {
        JsonNode tokens = api.post("/tokenize", "{'messages': [{'role': 'user', 'content': 'é'}]}")
                .json()
                .get("tokens");

        assertThat(api.post("/v1/detokenize", "{'tokens': " + tokens + "}").json())
                .isEqualTo(
                        ApiServer.json(
                                "{'prompt': '<|im_start|>user\\né<|im_end|>\\n<|im_start|>assistant\\n', 'text': 'user\\né\\nassistant\\n'}"));
        assertThat(api.post("/tokenize", "{'prompt': ''}").json().get("count").asInt())
                .isZero();
        api.post("/detokenize", "{'tokens': [512]}").assertError(400, "invalid_value", "tokens");
    }

    @Test
    void samplingDefaultsComeFromTheModel(@TempDir Path folder) throws Exception {
        for (String file : List.of("config.json", "tokenizer.json")) {
            Files.copy(ApiServer.FIXTURE.resolve(file), folder.resolve(file));
        }
        Files.writeString(
                folder.resolve("generation_config.json"), "{\"temperature\": 0.6, \"top_k\": 20, \"top_p\": 0.95}");
        api.serve(ServedModel.load(ModelFolder.local(folder), "m", ServedModel.Options.DEFAULT));

        api.complete("'top_p': 0.5, 'seed': 1").json();

        assertThat(api.generator.nextRun().generation.sampling())
                .isEqualTo(new Sampling(0.6f, 0.5f, 20, 0, 0, 0, 1, 1, -1));
    }
}
