package dev.headgate.router.relay;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.router.request.Usage;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/**
 * Reads one attempt's reply, and passes it on. Nothing goes out before the first token, so that an error until then is
 * a real status and another engine can be tried. The events that end a stream are kept until the request has ended,
 * since a client that sees them may send its next request at once.
 */
public final class ReplyReader {
    public static final String EVENT_STREAM = "text/event-stream";

    /** Parsing a larger reply, such as thousands of embeddings, would hold up the other streams. */
    private static final int MOST_PARSED_BYTES = 4 << 20;

    private static final int MOST_HELD_BYTES = 16 << 20;

    private final Relay relay;
    private final EngineRequest request;
    private final @Nullable Transcript transcript;
    private final int earlierTokens;
    private final boolean hidesUsage;
    private final ReplyFacts facts;
    private final ByteArrayOutputStream held = new ByteArrayOutputStream();
    private boolean done;
    private @Nullable Answer error;

    ReplyReader(
            Relay relay,
            EngineRequest request,
            @Nullable Transcript transcript,
            int earlierTokens,
            boolean hidesUsage) {
        this.relay = relay;
        this.request = request;
        this.transcript = transcript;
        this.earlierTokens = earlierTokens;
        this.hidesUsage = hidesUsage;
        this.facts = new ReplyFacts(request);
    }

    /** What the engine is to be sent. */
    public EngineRequest request() {
        return request;
    }

    /** Returns how many tokens they bring. It stops at an {@link #error}. */
    public int onEvents(List<ServerEvent> events) {
        int before = facts.seenTokens;
        int sendable = 0;
        for (ServerEvent event : events) {
            if (error == null) {
                read(event);
                sendable = facts.isComplete() || done || error != null ? sendable : held.size();
            }
        }
        int tokens = facts.seenTokens - before;
        if (tokens > 0 || (facts.seenTokens > 0 && sendable > 0) || held.size() > MOST_HELD_BYTES) {
            byte[] all = held.toByteArray();
            sendable = all.length > MOST_HELD_BYTES ? all.length : sendable;
            held.reset();
            held.write(all, sendable, all.length - sendable);
            relay.send(sendable == all.length ? all : Arrays.copyOf(all, sendable), tokens);
        }
        return tokens;
    }

    private void read(ServerEvent event) {
        if (event.isDone()) {
            facts.onDone();
            done = true;
            return;
        }
        JsonNode data = Trees.parse(event.data());
        int before = facts.seenTokens;
        facts.read(data);
        if (facts.errorStatus != 0) {
            facts.seenTokens = before;
            fail(data);
        } else if (data instanceof ObjectNode chunk && request.route().hasChoices()) {
            edit(event, chunk);
        } else {
            event.writeTo(held);
        }
    }

    private void edit(ServerEvent event, ObjectNode chunk) {
        boolean changed = hidesUsage && chunk.remove("usage") != null;
        if (changed && chunk.path("choices").isEmpty()) {
            return;
        }
        if (transcript != null) {
            changed |= transcript.add(chunk);
            if (earlierTokens > 0) {
                transcript.disguise(chunk, earlierTokens);
                changed = true;
            }
        }
        (changed ? event.with(chunk) : event).writeTo(held);
    }

    /** True if the reply is a success. */
    public boolean onWhole(Answer answer) {
        if (answer.isOk() && relay.started()) {
            return false;
        }
        relay.keep(answer);
        if (!answer.isOk()) {
            error = answer;
        } else if (answer.body().length <= MOST_PARSED_BYTES) {
            JsonNode reply = answer.tree();
            facts.read(reply);
            if (facts.errorStatus != 0) {
                fail(reply);
            }
            return error == null && reply.isContainerNode();
        }
        return error == null;
    }

    /** For a stream that has ended in any way. True if it was complete. */
    public boolean onStreamEnd() {
        if (facts.isComplete()) {
            if (done || request.route().hasChoices() || request.route() == EngineRoute.GENERATE) {
                ServerEvent.DONE.writeTo(held);
            }
            relay.keep(new Answer(200, EVENT_STREAM, held.toByteArray()));
        }
        return facts.isComplete();
    }

    private void fail(JsonNode reply) {
        String message = reply.findPath("message").asText("The engine aborted the request.");
        ObjectNode wrapped = Trees.object();
        wrapped.putObject("error").put("message", message).put("code", facts.errorStatus);
        error = Answer.json(facts.errorStatus, reply.hasNonNull("error") ? reply : wrapped);
        relay.keep(error);
    }

    public @Nullable Answer error() {
        return error;
    }

    /**
     * Call once, after a success.
     *
     * @param whole whether the engine is known not to have cut the prompt
     */
    public Usage count(boolean whole) {
        return relay.count(facts, earlierTokens, whole);
    }

    public FinishReason finishReason() {
        return facts.stoppedEarly || !request.route().generates() || request.route() == EngineRoute.RESPONSES
                ? FinishReason.STOP
                : FinishReason.LENGTH;
    }

    /** The share of the prompt that the engine found cached, if it says. */
    public OptionalDouble cachedShare() {
        return facts.cachedTokens < 0 || facts.promptTokens <= 0 || request.choices() > 1
                ? OptionalDouble.empty()
                : OptionalDouble.of((double) facts.cachedTokens / facts.promptTokens);
    }

    /** How long the engine says that the prompt took; zero if it does not. */
    public double prefillSeconds() {
        return facts.prefillSeconds;
    }
}
