package dev.headgate.router.api.translation;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.tools.Parts;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.ReplyReader;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Usage;
import java.util.StringJoiner;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The ways in which engines write a chat's calls. */
class TranslatedReplyTest {
    private static final class Listing extends BlockWriter {
        final StringJoiner seen = new StringJoiner(" ");

        Listing() {
            super(true);
        }

        @Override
        protected void onStart(Usage usage) {}

        @Override
        protected void onOpen(Block block) {}

        @Override
        protected void onText(Block block, String more) {}

        @Override
        protected void onClose(Block block, boolean complete) {
            seen.add((block.kind() == Parts.Kind.CALL
                            ? block.start().text() + "/" + block.start().id()
                            : block.kind()) + ":" + block.text());
        }

        @Override
        protected ObjectNode onEnd(Output.End end, Usage usage) {
            seen.add(end.finish() + " " + end.stopString() + " " + usage.promptTokens() + "/"
                    + usage.cachedPromptTokens());
            return Trees.object();
        }
    }

    private static byte[] bytes(String json) {
        return json.replace('\'', '"').getBytes(UTF_8);
    }

    private static String streamed(String... deltas) {
        var writer = new Listing();
        var reply = new TranslatedReply(writer);
        Stream.of(deltas).forEach(delta -> reply.events(bytes("data: {'choices': [{'delta': " + delta + "}]}\n\n")));
        reply.last(new Answer(200, ReplyReader.EVENT_STREAM, bytes("""
        data: {'choices': [{'delta': {}, 'finish_reason': 'stop'}]}

        data: {'choices': [], 'usage': {'prompt_tokens': 9, 'prompt_tokens_details': {'cached_tokens': 4}}}

        data: [DONE]

        """)));
        return writer.seen.toString();
    }

    private static String call(int index, String id, String name, String arguments) {
        return "{'content': null, 'tool_calls': [{'index': %d, 'id': '%s', 'function': {'name': '%s', 'arguments': '%s'}}]}"
                .formatted(index, id, name, arguments);
    }

    @Test
    void argumentsComeInPiecesWithOrWithoutTheirName() {
        assertThat(streamed(
                        "{'reasoning': 'Hm'}",
                        "{'content': 'So'}",
                        call(0, "a", "f", "{"),
                        "{'content': '\\n'}",
                        call(0, "", "", " "),
                        call(0, "a", "f", "}"),
                        call(1, "", "g", "")))
                .isEqualTo("REASONING:Hm CONTENT:So f/a:{ } g/null:{} TOOL_CALLS null 9/4");
    }

    @Test
    void aCallThatAStopStringCutIsNotOneToRun() {
        assertThat(streamed(call(0, "a", "f", "{"))).contains(" STOP ");
    }

    @Test
    void wholeCallsMayAllBeNumberedZero() {
        assertThat(streamed(call(0, "a", "f", "{}"), call(0, "b", "f", "{}"), "{'content': 'Done'}"))
                .isEqualTo("f/a:{} f/b:{} CONTENT:Done TOOL_CALLS null 9/4");
    }

    @Test
    void callsThatInterleaveAreAnErrorAndNotMixed() {
        assertThatThrownBy(() -> streamed(call(0, "a", "f", ""), call(1, "b", "g", ""), call(0, "", "", "{}")))
                .isInstanceOf(ApiError.class);
    }

    @Test
    void aWholeReplyKeepsItsStopString() {
        var writer = new Listing();

        new TranslatedReply(writer)
                .last(
                        new Answer(
                                200,
                                "application/json",
                                bytes(
                                        "{'choices': [{'message': {'content': 'a', 'reasoning_content': null}, 'matched_stop': 'END'}]}")));

        assertThat(writer.seen).hasToString("CONTENT:a STOP END 0/0");
    }
}
