package dev.headgate.router.api.pipeline;

import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.http.ResponseStream;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Usage;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.buffer.Buffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns a request's tokens into its reply. Nothing is sent before the first token, so until then an error is a real status. */
final class Reply {
    /** Beyond this many logprobs, writing the JSON would hold up the other streams of the event loop. */
    private static final int MAX_INLINE_LOGPROBS = 1000;

    private final PreparedRequest request;
    private final ReplyWriter writer;
    private final ResponseStream response;
    private final List<ChoiceDecoder> choices;
    private final @Nullable Usage[] usages;

    /** For a reply that goes out whole. The context length and the number of choices bound it. */
    private final List<List<Output>> gathered;

    private Usage usage = Usage.NONE;
    private long logprobs;
    private int unfinished;

    /** Kept until the request has ended, since a client that sees it may send its next request at once. */
    private Buffer lastChunk = Buffer.buffer();

    Reply(PreparedRequest request, ReplyWriter writer, ResponseStream response) {
        this.request = request;
        this.writer = writer;
        this.response = response;
        this.unfinished = request.choices();
        this.choices = IntStream.range(0, unfinished)
                .mapToObj(choice -> new ChoiceDecoder(request, choice))
                .toList();
        this.usages = new Usage[unfinished];
        this.gathered =
                Stream.<List<Output>>generate(ArrayList::new).limit(unfinished).toList();
    }

    /** Its own id, with or without a dialect's prefix, or the client's alias. */
    boolean isNamed(String name) {
        return name.equals(request.alias()) || name.endsWith(request.id());
    }

    int choices() {
        return choices.size();
    }

    Usage usage() {
        return usage;
    }

    boolean isComplete() {
        return unfinished == 0;
    }

    void scorePrompt(int firstChoice, List<Token> tokens) {
        choices.subList(firstChoice, firstChoice + request.choicesPerPrompt()).forEach(choice -> choice.score(tokens));
    }

    /** True if this token completes a stop string, and so finishes its choice. */
    boolean add(Generator.NextToken next) {
        ChoiceDecoder choice = choices.get(next.choice());
        if (choice.isFinished()) {
            return false;
        }
        deliver(choice.push(next.token(), next.cachedPromptTokens()));
        return choice.metStopString() && finish(next.choice(), Output.Finish.STOP);
    }

    /** False if it had finished. */
    boolean finish(int choice, Output.Finish reason) {
        boolean open = !choices.get(choice).isFinished();
        if (open) {
            deliver(choices.get(choice).finish(reason));
        }
        return open;
    }

    /** Once it is complete: the end of the stream, or else the whole reply. */
    Future<Buffer> lastBytes(Context context) {
        if (request.streamed()) {
            response.startStream();
            return Future.succeededFuture(lastChunk.appendBuffer(writer.end(usage)));
        }
        Supplier<Buffer> write =
                () -> writer.whole(gathered.stream().map(Output::joined).toList(), usage);
        return logprobs <= MAX_INLINE_LOGPROBS
                ? Future.succeededFuture(write.get())
                : context.executeBlocking(write::get, /* ordered= */ false).map(Objects::requireNonNull);
    }

    private void deliver(Output output) {
        boolean isFirst = usages[output.choice()] == null;
        count(output);
        unfinished -= output.finish() == null ? 0 : 1;
        if (!request.streamed()) {
            gathered.get(output.choice()).add(output);
            logprobs += (request.topLogprobs() + 1L)
                            * (output.echoed().size() + output.tokens().size())
                    + (request.tokens().promptLogprobs() + 1L)
                            * output.scoredPrompt().size();
        } else if (isComplete()) {
            lastChunk = writer.chunk(output, isFirst, usage);
        } else {
            response.writeEvent(writer.chunk(output, isFirst, usage));
        }
    }

    /** A prompt counts once, however many choices it has. */
    private void count(Output output) {
        Usage before = requireNonNullElse(usages[output.choice()], Usage.NONE);
        Usage now = output.usage();
        int share = output.choice() % request.choicesPerPrompt() == 0 ? 1 : 0;
        usage = new Usage(
                usage.promptTokens() + share * (now.promptTokens() - before.promptTokens()),
                usage.cachedPromptTokens() + share * (now.cachedPromptTokens() - before.cachedPromptTokens()),
                usage.completionTokens() + now.completionTokens() - before.completionTokens());
        usages[output.choice()] = now;
    }
}
