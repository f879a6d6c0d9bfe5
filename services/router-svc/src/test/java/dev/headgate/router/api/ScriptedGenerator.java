package dev.headgate.router.api;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.RequestTrace;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** A cluster that says what the test tells it to. A script runs inside {@code start}, before the handle exists. */
final class ScriptedGenerator implements Generator {
    static final int CACHED_TOKENS = 1;
    static final String FINISHED_EARLY = "finished early";

    final BlockingQueue<Run> started = new LinkedBlockingQueue<>();
    volatile Consumer<Run> script = run -> run.play(72);
    volatile OptionalInt maxSequenceTokens = OptionalInt.empty();

    /** The API asks for the limit on its text pool, so a test can hold a request there. */
    volatile Runnable onLimitAsked = () -> {};

    void answerWith(int... ids) {
        script = run -> run.play(ids);
    }

    void answerByHand() {
        script = _ -> {};
    }

    Run nextRun() throws InterruptedException {
        Run run = started.poll(30, SECONDS);
        assertThat(run).as("a started request").isNotNull();
        return run;
    }

    @Override
    public Handle start(GenerationRequest request, Consumer<Event> listener) {
        var call = new Call(request, listener);
        call.runs.forEach(script);
        started.addAll(call.runs);
        return call;
    }

    @Override
    public OptionalInt maxSequenceTokens() {
        onLimitAsked.run();
        return maxSequenceTokens;
    }

    private static final class Call implements Handle {
        final GenerationRequest request;
        final List<Run> runs;
        private final Consumer<Event> listener;
        private final Set<Integer> finished = new HashSet<>();
        private boolean ended;

        Call(GenerationRequest request, Consumer<Event> listener) {
            this.request = request;
            this.listener = listener;
            this.runs = IntStream.range(0, request.choices())
                    .mapToObj(choice -> new Run(this, choice))
                    .toList();
        }

        synchronized void tell(Event event) {
            if (!ended) {
                ended = event instanceof Ended;
                listener.accept(event);
            }
        }

        synchronized void finish(int choice, FinishReason reason) {
            if (finished.add(choice)) {
                tell(new ChoiceFinished(choice, reason));
            }
            if (finished.size() == runs.size()) {
                end(new EndReason.Finished(reason));
            }
        }

        void end(EndReason reason) {
            String tenant = request.context().tenant().name();
            tell(new Ended(new Outcome(
                    request.id(),
                    tenant,
                    reason,
                    Outcome.Stage.DECODE,
                    request.promptTokens(),
                    0,
                    0,
                    0,
                    1,
                    null,
                    false,
                    null,
                    Duration.ZERO,
                    RequestTrace.NONE,
                    null)));
        }

        @Override
        public void cancel(EndReason.Cause cause) {
            end(new EndReason.Failed(cause, "", null));
            runs.forEach(run -> run.stopped.complete(cause));
        }

        @Override
        public void finishEarly(int choice) {
            finish(choice, FinishReason.STOP);
            runs.get(choice).stopped.complete(FINISHED_EARLY);
        }
    }

    /** One choice. */
    static final class Run {
        final Generation generation;
        final RequestContext context;

        /** The cause of a cancellation, or {@link #FINISHED_EARLY}. */
        final CompletableFuture<Object> stopped = new CompletableFuture<>();

        private final Call call;
        private final int choice;
        private int emitted;

        private Run(Call call, int choice) {
            this.call = call;
            this.choice = choice;
            this.context = call.request.context();
            this.generation = call.request.generationOf(choice);
        }

        /** Ends as a worker would, or for length when the ids run out. */
        void play(int... ids) {
            for (int id : ids) {
                FinishReason reason = generation.finishAt(emit(id));
                if (reason != null) {
                    finish(reason);
                    return;
                }
            }
            finish(FinishReason.LENGTH);
        }

        /** The alternatives, if asked for, are the following ids with logprobs -1, -2 and so on. */
        Token emit(int id) {
            int count = generation.sampling().topLogprobs();
            if (count < 0) {
                return emit(id, null);
            }
            float[] values = new float[count];
            IntStream.range(0, count).forEach(rank -> values[rank] = -1f - rank);
            return emit(
                    id, new Token.Logprobs(-1, IntStream.range(id, id + count).toArray(), values));
        }

        Token emit(int id, Token.Logprobs logprobs) {
            var token = new Token(emitted++, id, logprobs);
            call.tell(new NextToken(choice, token, CACHED_TOKENS));
            return token;
        }

        void finish(FinishReason reason) {
            call.finish(choice, reason);
        }

        void fail(EndReason.Failed reason) {
            call.end(reason);
        }

        Object awaitStop() throws Exception {
            return stopped.get(30, SECONDS);
        }
    }
}
