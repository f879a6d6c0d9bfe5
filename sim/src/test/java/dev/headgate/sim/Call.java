package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.GenerationRequest;
import dev.headgate.router.request.Generator;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Usage;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** One client's request, and all that it heard. */
final class Call implements Consumer<Generator.Event> {
    final GenerationRequest request;

    /** Of its first choice. */
    final Generation generation;

    final List<Integer> tokens;
    final List<List<Integer>> choices;
    final long sentNanos;
    private final World world;
    private final Set<Integer> finished = new HashSet<>();
    private final Set<Integer> stopped = new HashSet<>();
    Generator.Handle handle;
    int cachedTokens;
    long firstTokenNanos;
    boolean timedOut;

    /** Null if the client left first. */
    EndReason heard;

    /** The router's record, which exists also when the client left. */
    Outcome outcome;

    private boolean ended;

    Call(World world, GenerationRequest request) {
        this.world = world;
        this.request = request;
        this.generation = request.prompts().getFirst();
        this.choices = Stream.<List<Integer>>generate(ArrayList::new)
                .limit(request.choices())
                .toList();
        this.tokens = choices.getFirst();
        this.sentNanos = world.now();
    }

    @Override
    public void accept(Generator.Event event) {
        assertThat(ended).as("an event after the end").isFalse();
        switch (event) {
            case Generator.NextToken(int choice, Token token, int cached) -> {
                assertThat(finished).doesNotContain(choice);
                firstTokenNanos = hasToken() ? firstTokenNanos : world.now();
                choices.get(choice).add(token.id());
                cachedTokens = choice == 0 ? cached : cachedTokens;
            }
            case Generator.ChoiceFinished(int choice, var _) ->
                assertThat(finished.add(choice)).isTrue();
            case Generator.Ended(Outcome last) -> {
                ended = true;
                assertThat(last).isSameAs(outcome);
                heard = last.cause().equals("client_left") ? null : last.reason();
                assertThat(refused() && hasToken()).as("refused after a token").isFalse();
                assertThat(last.outputTokens())
                        .isEqualTo(choices.stream().mapToInt(List::size).sum());
            }
            case Generator.Counted(Usage usage) -> {
                firstTokenNanos = hasToken() ? firstTokenNanos : world.now();
                tokens.addAll(Collections.nCopies(usage.completionTokens() - tokens.size(), 0));
            }
            case Generator.PromptScored _ -> {}
        }
    }

    boolean hasToken() {
        return choices.stream().anyMatch(choice -> !choice.isEmpty());
    }

    /** As a stop string does. */
    void stop(int choice) {
        stopped.add(choice);
        handle.finishEarly(choice);
    }

    void hangUp() {
        handle.cancel(EndReason.Cause.CLIENT_LEFT);
    }

    /** Makes it a client that gives up on a first token after {@code patience}. */
    Call waitingAtMost(Duration patience) {
        world.after(patience, () -> {
            if (!hasToken() && heard == null) {
                timedOut = true;
                hangUp();
            }
        });
        return this;
    }

    EndReason.Failed failure() {
        return (EndReason.Failed) heard;
    }

    boolean refused() {
        return heard instanceof EndReason.Failed failed && failed.cause().httpStatus() == 429;
    }

    double firstTokenSeconds() {
        return (firstTokenNanos - sentNanos) / 1e9;
    }

    boolean served() {
        return heard instanceof EndReason.Finished;
    }

    /** What it got is right as far as it goes, and whole if it was told so. */
    void checkTokens() {
        for (int choice = 0; choice < choices.size(); choice++) {
            Generation asked = request.generationOf(choice);
            List<Integer> got = choices.get(choice);
            assertThat(!served() || finished.contains(choice)).isTrue();
            int length = finished.contains(choice) && !stopped.contains(choice) ? asked.maxTokens() : got.size();
            if (request.passthrough() != null) {
                assertThat(got).hasSize(length);
            } else if (length > 0) {
                assertThat(got).as(asked.requestId()).isEqualTo(HashModel.expected(asked.promptIds(), length));
            }
        }
    }
}
