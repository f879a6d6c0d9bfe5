package dev.headgate.router.openai;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.dispatch.Ending;
import dev.headgate.router.dispatch.Generator;
import dev.headgate.router.dispatch.Tenant;
import dev.headgate.router.dispatch.Terms;
import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.buffer.Buffer;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Runs one request's choices in the cluster, and carries their tokens from the dispatcher's loop to the reply. A prompt's
 * further outputs start once its first has a token: its pages are cached by then, so it is computed once. Limits and
 * admission judge only the first prompt of a list. The others follow it a few at a time, and so cannot flood the queue.
 */
final class Choices {
    /** Hears how the whole request ends, on its event loop. */
    interface Listener {
        void onLastBytes(Future<Buffer> bytes);

        void onFailure(RuntimeException failure);
    }

    private static final int MOST_PROMPTS_WAITING = 4;

    private final CompletionRequest request;
    private final Generator generator;
    private final Context context;
    private final Reply reply;
    private final Listener listener;
    private final @Nullable String traceParent;
    private final Tenant tenant;
    private final List<Choice> choices;
    private int nextPrompt;

    Choices(
            CompletionRequest request,
            ServedModel model,
            Generator generator,
            Context context,
            Reply reply,
            Listener listener,
            Arrival arrival) {
        this.request = request;
        this.generator = generator;
        this.context = context;
        this.reply = reply;
        this.listener = listener;
        this.traceParent = arrival.traceParent();
        this.tenant = arrival.tenant();
        this.choices = IntStream.range(0, request.choices())
                .mapToObj(index -> new Choice(index, new Transcriber(request, index, model.tokenizer())))
                .toList();
    }

    void start(Terms terms) {
        startNextPrompt(terms);
    }

    private void startNextPrompt(Terms terms) {
        if (nextPrompt < request.choices()) {
            choices.get(nextPrompt).start(terms);
            nextPrompt += request.outputsPerPrompt();
        }
    }

    boolean isNamed(String name) {
        return name.equals(request.alias())
                || name.equals(request.id())
                || name.equals(request.endpoint().idPrefix + request.id());
    }

    /** Frees the cluster, and tells the client nothing. */
    void cancel(Ending.Cause cause) {
        choices.forEach(choice -> choice.stop(handle -> handle.cancel(cause)));
    }

    /** Ends the reply with what it has. */
    void abort() {
        choices.stream()
                .filter(choice -> choice.stop(Generator.Handle::finishEarly))
                .forEach(choice -> choice.finish(Output.Finish.ABORT));
    }

    private final class Choice implements Generator.Observer {
        private final int index;
        private final Transcriber transcriber;
        private Generator.@Nullable Handle running;
        private boolean ended;

        Choice(int index, Transcriber transcriber) {
            this.index = index;
            this.transcriber = transcriber;
        }

        boolean leads() {
            return index % request.outputsPerPrompt() == 0;
        }

        void start(Terms terms) {
            running = generator.start(request.generationOf(index).traced(traceParent), terms, this);
        }

        /** False if it had ended. */
        boolean stop(Consumer<Generator.Handle> how) {
            if (ended) {
                return false;
            }
            ended = true;
            if (running != null) {
                how.accept(running);
            }
            return true;
        }

        @Override
        public void onPromptScored(List<Token> tokens) {
            whileRunning(() -> choices.subList(index, index + request.outputsPerPrompt())
                    .forEach(choice -> choice.transcriber.score(tokens)));
        }

        @Override
        public void onToken(Token token, int cachedPromptTokens) {
            whileRunning(() -> {
                if (token.index() == 0 && leads()) {
                    choices.subList(index + 1, index + request.outputsPerPrompt())
                            .forEach(choice -> choice.start(Terms.following(tenant)));
                    for (int more = index == 0 ? MOST_PROMPTS_WAITING : 1; more > 0; more--) {
                        startNextPrompt(Terms.following(tenant));
                    }
                }
                add(transcriber.push(token, cachedPromptTokens));
                if (transcriber.metStopString() && stop(Generator.Handle::finishEarly)) {
                    finish(Output.Finish.STOP);
                }
            });
        }

        @Override
        public void onEnd(Ending ending) {
            whileRunning(() -> {
                ended = true;
                switch (ending) {
                    case Ending.Finished(FinishReason reason) ->
                        finish(reason == FinishReason.STOP ? Output.Finish.STOP : Output.Finish.LENGTH);
                    case Ending.Failed failed -> {
                        cancel(failed.cause());
                        listener.onFailure(ApiError.of(failed));
                    }
                }
            });
        }

        void finish(Output.Finish reason) {
            add(transcriber.finish(reason));
        }

        private void add(Output output) {
            reply.add(output).ifPresent(listener::onLastBytes);
        }

        /** Always posts, even from the same loop: that keeps the order, and lets {@code start} return first. */
        private void whileRunning(Runnable step) {
            context.runOnContext(_ -> {
                try {
                    if (!ended) {
                        step.run();
                    }
                } catch (RuntimeException e) {
                    listener.onFailure(e);
                }
            });
        }
    }
}
