package dev.headgate.router.openai;

import static java.util.Objects.requireNonNullElse;

import dev.headgate.router.openai.Output.Usage;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.buffer.Buffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Delivers a request's choices. Nothing is sent before the first token, so until then an error is a real status. */
final class Reply {
    /** Beyond this many logprobs, writing the JSON would hold up the other streams of the event loop. */
    private static final int MAX_INLINE_LOGPROBS = 1000;

    private final CompletionRequest request;
    private final ReplyFormat format;
    private final Outlet outlet;
    private final Context context;
    private final boolean streamed;
    private final @Nullable Usage[] usages;

    /** For a reply that goes out whole. The context length and the number of choices bound it. */
    private final List<List<Output>> gathered;

    private Usage usage = Usage.NONE;
    private long logprobs;
    private int unfinished;

    Reply(CompletionRequest request, ServedModel model, Outlet outlet, Context context) {
        this.request = request;
        this.format =
                request.endpoint() == Endpoint.GENERATE ? new GenerateJson(request) : new ReplyJson(request, model);
        this.outlet = outlet;
        this.context = context;
        this.streamed = request.delivery() != CompletionRequest.Delivery.WHOLE;
        this.unfinished = request.choices();
        this.usages = new Usage[unfinished];
        this.gathered =
                Stream.<List<Output>>generate(ArrayList::new).limit(unfinished).toList();
    }

    /** @return the last bytes to send, once every choice has finished */
    Optional<Future<Buffer>> add(Output output) {
        boolean isFirst = usages[output.choice()] == null;
        count(output);
        unfinished -= output.finish() == null ? 0 : 1;
        if (!streamed) {
            gathered.get(output.choice()).add(output);
            logprobs += (request.topLogprobs() + 1L)
                    * (output.echoed().size() + output.tokens().size());
            return unfinished > 0 ? Optional.empty() : Optional.of(whole());
        }
        Buffer event = format.chunk(output, isFirst, usage);
        if (unfinished > 0) {
            outlet.writeEvent(event);
            return Optional.empty();
        }
        outlet.startStream();
        return Optional.of(Future.succeededFuture(
                event.appendBuffer(format.afterChunks(usage)).appendString("data: [DONE]\n\n")));
    }

    /** A prompt counts once, however many outputs it has. */
    private void count(Output output) {
        Usage before = requireNonNullElse(usages[output.choice()], Usage.NONE);
        Usage now = output.usage();
        int share = output.choice() % request.outputsPerPrompt() == 0 ? 1 : 0;
        usage = usage.plus(new Usage(
                share * (now.promptTokens() - before.promptTokens()),
                share * (now.cachedPromptTokens() - before.cachedPromptTokens()),
                now.completionTokens() - before.completionTokens()));
        usages[output.choice()] = now;
    }

    private Future<Buffer> whole() {
        Supplier<Buffer> write =
                () -> format.whole(gathered.stream().map(Output::joined).toList(), usage);
        return logprobs <= MAX_INLINE_LOGPROBS
                ? Future.succeededFuture(write.get())
                : context.executeBlocking(write::get, /* ordered= */ false).map(Objects::requireNonNull);
    }
}
