package dev.headgate.router.api;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.modelfiles.ModelFolder;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.router.api.http.ErrorFormat;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.http.Json;
import dev.headgate.router.api.pipeline.Conversation;
import dev.headgate.router.api.pipeline.Dialect;
import dev.headgate.router.api.pipeline.InferenceRequest;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.ReplyWriter;
import dev.headgate.router.models.ServedModel;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Usage;
import io.vertx.core.buffer.Buffer;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A dialect needs nothing but the pipeline's public types, and gets keys, limits, templates and stops with them. */
class NewDialectTest {
    @RegisterExtension
    final ApiServer api = new ApiServer();

    /** Takes {@code {"ask": "..."}}, and gives {@code {"say": "..."}}. */
    private static final class Plain implements Dialect, ReplyWriter {
        @Override
        public String path() {
            return "/ask";
        }

        @Override
        public Reading read(Field body, ServedModel model, Caller caller) {
            var message = new Conversation.Message(
                    Conversation.Role.USER, body.get("ask").text(), null, null, List.of(), null);
            var tools = new Conversation.Tools(body.get("tools"), List.of(), false, false);
            var request = new InferenceRequest(
                    new Conversation(
                            body.get("ask"),
                            List.of(message),
                            tools,
                            null,
                            body.get("variables"),
                            Conversation.Ending.NEW_TURN),
                    Sampling.greedy(Sampling.NO_LOGPROBS),
                    16,
                    1,
                    new InferenceRequest.Stops(List.of("!"), List.of(), false, 0, false),
                    null,
                    InferenceRequest.Echo.NONE,
                    new InferenceRequest.TokenOptions(0, Sampling.NO_LOGPROBS, false),
                    null,
                    null,
                    body.get("stream").flag());
            return new Reading(request, _ -> this);
        }

        @Override
        public ErrorFormat errors() {
            return error -> json -> json.writeStringField("sorry", error.code());
        }

        @Override
        public Buffer whole(List<Output> choices, Usage usage) {
            return Json.object(json ->
                    json.writeStringField("say", choices.getFirst().parts().content()));
        }

        @Override
        public Buffer chunk(Output output, boolean isFirst, Usage usage) {
            return Json.event(
                    json -> json.writeStringField("say", output.parts().content()));
        }

        @Override
        public Buffer end(Usage usage) {
            return Json.event(json -> json.writeNumberField("tokens", usage.completionTokens()));
        }
    }

    @Test
    void itIsServedWholeAndStreamedWithItsOwnErrors() throws Exception {
        api.routes.serve(api.router, new Plain());
        api.generator.answerWith(ApiServer.encode("a b! c"));

        assertThat(api.post("/ask", "{'ask': 'Hi'}").json()).isEqualTo(ApiServer.json("{'say': 'a b'}"));
        api.chat("").json();
        assertThat(api.generator.nextRun().generation.promptIds())
                .isEqualTo(api.generator.nextRun().generation.promptIds());
        assertThat(api.post("/ask", "{'ask': 'Hi', 'stream': true}").events())
                .startsWith("{\"say\":\"a\"}")
                .endsWith("{\"tokens\":3}");
        assertThat(api.post("/ask", "{}").response().body()).isEqualTo("{\"sorry\":\"missing_required_parameter\"}");
        api.generator.script = run -> run.fail(EndReason.NO_WORKER);
        assertThat(api.post("/ask", "{'ask': 'Hi'}").response().body()).isEqualTo("{\"sorry\":\"no_worker\"}");
    }

    @Test
    void aRequestGoesToTheModelThatItNames() throws Exception {
        api.serve(
                ApiServer.MODEL,
                ServedModel.load(ModelFolder.local(ApiServer.FIXTURE), "second", ServedModel.Options.DEFAULT));

        assertThat(api.complete("'model': 'second'").json().get("model").asText())
                .isEqualTo("second");
        assertThat(api.complete("").json().get("model").asText()).isEqualTo(ApiServer.MODEL_NAME);
        assertThat(api.complete("'model': 'third'").assertError(404, "model_not_found", "model"))
                .contains("'second'");
    }
}
