package dev.headgate.router.api.translation;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.ReplyWriter;
import dev.headgate.router.api.pipeline.tools.Parts;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Usage;
import io.vertx.core.buffer.Buffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Writes a reply that is a list of blocks, each of reasoning, of text or of one call. A stream opens, fills and closes
 * them in turn. A whole reply goes through the same steps without their events, so the two agree.
 */
public abstract class BlockWriter implements ReplyWriter {
    /**
     * @param start the piece that began it, which has a call's name
     * @param text a call's arguments
     */
    public record Block(int index, Parts.Piece start, StringBuilder text) {
        public Parts.Kind kind() {
            return start.kind();
        }
    }

    private final boolean showsReasoning;
    private final List<Block> blocks = new ArrayList<>();
    private Buffer events = Buffer.buffer();
    private boolean streamed = true;
    private Output.@Nullable End end;

    protected BlockWriter(boolean showsReasoning) {
        this.showsReasoning = showsReasoning;
    }

    protected abstract void onStart(Usage usage);

    protected abstract void onOpen(Block block);

    protected abstract void onText(Block block, String more);

    /** @param complete false if the reply was cut off inside it */
    protected abstract void onClose(Block block, boolean complete);

    /** Returns the whole reply. */
    protected abstract ObjectNode onEnd(Output.End end, Usage usage);

    protected static ObjectNode typed(String type) {
        return Trees.object().put("type", type);
    }

    /** Its name is its {@code type}. */
    protected final void send(ObjectNode event) {
        if (streamed) {
            events.appendString("event: " + event.path("type").asText() + "\ndata: ")
                    .appendBytes(Trees.bytes(event))
                    .appendString("\n\n");
        }
    }

    protected final Buffer takeEvents() {
        Buffer taken = events;
        events = Buffer.buffer();
        return taken;
    }

    @Override
    public final Buffer whole(List<Output> choices, Usage usage) {
        streamed = false;
        chunk(choices.getFirst(), true, usage);
        return Buffer.buffer(Trees.bytes(finish(usage)));
    }

    @Override
    public final Buffer chunk(Output output, boolean isFirst, Usage usage) {
        if (isFirst) {
            onStart(usage);
        }
        output.parts().pieces().forEach(this::add);
        end = output.end();
        return takeEvents();
    }

    @Override
    public final Buffer end(Usage usage) {
        finish(usage);
        return takeEvents();
    }

    private void add(Parts.Piece piece) {
        switch (piece.kind()) {
            case CALL -> open(piece);
            case ARGUMENTS -> append(piece.text());
            case REASONING, CONTENT -> {
                if (showsReasoning || piece.kind() == Parts.Kind.CONTENT) {
                    if (blocks.isEmpty() || blocks.getLast().kind() != piece.kind()) {
                        open(piece);
                    }
                    append(piece.text());
                }
            }
        }
    }

    private void open(Parts.Piece start) {
        if (!blocks.isEmpty()) {
            close(true);
        }
        blocks.add(new Block(blocks.size(), start, new StringBuilder()));
        onOpen(blocks.getLast());
    }

    private void append(String text) {
        blocks.getLast().text().append(text);
        onText(blocks.getLast(), text);
    }

    private void close(boolean complete) {
        Block block = blocks.getLast();
        if (complete && block.kind() == Parts.Kind.CALL && block.text().isEmpty()) {
            append("{}"); // Some engines send nothing for a call without arguments.
        }
        onClose(block, complete);
    }

    private ObjectNode finish(Usage usage) {
        Output.End last = requireNonNull(end);
        if (blocks.isEmpty()) { // Clients read the first block without looking.
            open(new Parts.Piece(Parts.Kind.CONTENT, "", null));
        }
        close(last.finish() == Output.Finish.TOOL_CALLS
                || (last.finish() == Output.Finish.STOP && blocks.getLast().kind() != Parts.Kind.CALL));
        return onEnd(last, usage);
    }
}
