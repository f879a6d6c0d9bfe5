package dev.headgate.router.api.responses;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.api.pipeline.EngineReply;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.EventSplitter;
import dev.headgate.router.relay.ReplyReader;
import dev.headgate.router.relay.ServerEvent;
import dev.headgate.router.relay.Trees;
import io.vertx.core.buffer.Buffer;
import java.io.ByteArrayOutputStream;
import java.util.function.Consumer;

/**
 * The reply of an engine that has the Responses API itself. The store is the router's, and so is the id, since an engine's
 * may repeat.
 *
 * @param own the fields that the router sets in each copy of the response
 */
record PassedResponse(ObjectNode own, Consumer<JsonNode> keeper) implements EngineReply {
    @Override
    public Buffer events(byte[] events) {
        return rewrite(events, _ -> {});
    }

    @Override
    public Buffer last(Answer answer) {
        if (answer.contentType().equals(ReplyReader.EVENT_STREAM)) {
            return rewrite(answer.body(), keeper);
        }
        if (answer.tree() instanceof ObjectNode response) {
            keeper.accept(response.setAll(own));
            return Buffer.buffer(Trees.bytes(response));
        }
        return Buffer.buffer(answer.body());
    }

    private Buffer rewrite(byte[] events, Consumer<JsonNode> responses) {
        var out = new ByteArrayOutputStream();
        for (ServerEvent event : new EventSplitter().push(events)) {
            JsonNode data = Trees.parse(event.data());
            if (data.path("response") instanceof ObjectNode response) {
                responses.accept(response.setAll(own));
                event.with(data).writeTo(out);
            } else {
                event.writeTo(out);
            }
        }
        return Buffer.buffer(out.toByteArray());
    }
}
