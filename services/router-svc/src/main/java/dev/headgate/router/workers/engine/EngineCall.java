package dev.headgate.router.workers.engine;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FromDecode;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.relay.Answer;
import dev.headgate.router.relay.EngineRequest;
import dev.headgate.router.relay.EngineRoute;
import dev.headgate.router.relay.Relay;
import dev.headgate.router.relay.ReplyReader;
import dev.headgate.router.relay.ServerEvent;
import dev.headgate.router.request.Seconds;
import dev.headgate.router.request.Usage;
import dev.headgate.router.workers.Worker;
import java.util.HexFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One attempt on an engine. It tells the dispatcher how far the reply has come, and its workers what they showed. */
final class EngineCall implements Adapter.Listener, PromptLane.Listener, Cancellable {
    private final EngineWorker decode;
    private final EngineWorker promptWorker;
    private final Loop loop;
    private final Relay relay;
    private final Adapter adapter;
    private final ReplyReader reader;
    private final Worker.Listener listener;
    private final TokenChain chain;
    private final int maxTokens;
    private final int totalTokens;
    private final int matchedTokens;
    private final int cachedTokens;
    private final PromptWork work;
    private final boolean promptShows;
    private final double laneSeconds;
    private final PromptLane.Prompt prompt;
    private final Occupancy.Span whole;
    private final Cancellable exchange;

    /** From its first token on. */
    private Occupancy.@Nullable Span streaming;

    private long tokenNanos;
    private int firstTokens;
    private int tokens;
    private boolean promptDone;
    private boolean closed;

    EngineCall(
            EngineWorker decode,
            @Nullable EngineWorker prefill,
            Generation generation,
            Relay relay,
            Worker.Listener listener) {
        this.decode = decode;
        this.promptWorker = requireNonNullElse(prefill, decode);
        this.loop = decode.loop;
        this.relay = relay;
        this.adapter = decode.adapter();
        this.listener = listener;
        EngineRequest asked = relay.request();
        this.reader = relay.attempt(adapter.continuation(asked.route()), adapter.countsOnRequest());
        this.chain = generation.chain(SentPrefixes.PAGE_TOKENS);
        this.maxTokens = generation.maxTokens();
        this.totalTokens = generation.promptIds().length + relay.outputTokens();
        this.matchedTokens = promptWorker.prefixes.matched(chain);
        this.cachedTokens = promptWorker.prefixes.expected(matchedTokens);
        this.work = PromptWork.of(cachedTokens, totalTokens, Math.max(1, asked.listedPrompts()));
        EnginePace pace = promptWorker.pace();
        boolean outputIsBrief = !asked.route().generates()
                || 2 * (maxTokens - 1) * pace.cost().decodeSeconds(1, totalTokens) <= pace.seconds(work);
        this.promptShows =
                (asked.streamed() && !(hasTools() && adapter.holdsBackToolCalls())) || prefill != null || outputIsBrief;
        this.laneSeconds = promptWorker.lane.pendingSeconds();
        this.prompt = promptWorker.lane.add(work, totalTokens, promptShows, this);
        promptWorker.onPromptSent(chain);
        this.whole = decode.enter(this);
        String id = generation.requestId() + HexFormat.of().toHexDigits((byte) generation.attempt());
        EngineRequest sent =
                reader.request().with("model", decode.nameOf(relay)).withHeader("x-request-id", id);
        this.exchange = adapter.send(
                new Adapter.Dispatch(
                        id, sent, decode.cacheGroup(generation), prefill == null ? null : prefill.adapter()),
                this);
    }

    /** How many of the engine's slots it takes. */
    int width() {
        return (int) Math.min(relay.request().choices(), EngineWorker.MOST_SLOTS);
    }

    EngineRoute route() {
        return relay.request().route();
    }

    boolean isPastPrompt() {
        return promptDone;
    }

    int totalTokens() {
        return totalTokens;
    }

    /** How many steps it may take before the engine sends anything for it. */
    int silentSteps() {
        return relay.request().streamed() && !hasTools() ? 1 : maxTokens;
    }

    /** For how long it has had no token, once it has had one and is due another at each step. */
    double silentSeconds() {
        return streaming == null || hasTools() ? 0 : Seconds.between(tokenNanos, loop.nanoTime());
    }

    private boolean hasTools() {
        return relay.request().body().has("tools");
    }

    @Override
    public void onProgress(double share) {
        int computed = cachedTokens + (int) (share * (totalTokens - cachedTokens));
        listener.onMessage(new Progress(cachedTokens, Math.min(computed, totalTokens - 1)));
    }

    @Override
    public void onPresumedDone() {
        promptDone = true;
        loop.execute(() -> {
            if (!closed) {
                listener.onPromptDone();
            }
        });
    }

    @Override
    public void onPrefilled() {
        if (!closed && !promptDone) {
            promptWorker.watchdog.onLife();
            endPrompt();
            if (relay.request().streamed()) {
                listener.onMessage(new Progress(cachedTokens, totalTokens));
            } else {
                listener.onPromptDone();
            }
        }
    }

    @Override
    public void onEvents(List<ServerEvent> events) {
        if (closed) {
            return;
        }
        int index = relay.outputTokens();
        int fresh = reader.onEvents(events);
        if (fresh > 0) {
            if (streaming == null) {
                endPrompt();
                streaming = decode.onFirstToken(this);
                firstTokens = fresh;
            }
            tokens += fresh;
            tokenNanos = loop.nanoTime();
            decode.onTokens(fresh);
        }
        for (int count = 0; count < fresh && !closed; count++) {
            listener.onMessage(new Token(index + count, 0, null));
        }
        Answer error = reader.error();
        if (error != null && !closed) {
            fail(error, false);
        }
    }

    @Override
    public void onStreamEnd() {
        onLost("its stream ended without a finish reason");
    }

    @Override
    public void onLost(String reason) {
        if (closed) {
            return;
        }
        if (reader.onStreamEnd()) {
            succeed();
        } else {
            decode.suspend();
            cancel();
            listener.onLost(reason);
        }
    }

    @Override
    public void onWhole(Answer answer) {
        if (closed) {
            return;
        }
        if (reader.onWhole(answer)) {
            succeed();
        } else if (reader.error() == null) {
            onLost("its reply is not what the route calls for");
        } else {
            fail(requireNonNull(reader.error()), false);
        }
    }

    @Override
    public void onPrefillFailed(@Nullable Answer answer, String reason) {
        // A token proves that the pages have come.
        if (closed || tokens > 0) {
            return;
        }
        if (answer != null && !reader.onWhole(answer) && reader.error() != null) {
            fail(requireNonNull(reader.error()), true);
        } else {
            promptWorker.suspend();
            cancel();
            listener.onMessage(
                    new Failure(Failure.Cause.PREFILL_LOST, "lost " + promptWorker.health() + ": " + reason));
        }
    }

    /** The engine's own words may quote the prompt, so they go only to the client. */
    private void fail(Answer error, boolean onPrefill) {
        EngineWorker worker = onPrefill ? promptWorker : decode;
        int status = error.status();
        String reason = worker.health() + " answered with status " + status;
        cancel();
        if (adapter.blamesRequest(error)) {
            listener.onRejected(reason);
            return;
        }
        worker.suspend();
        Failure.Cause cause = status == 500 ? Failure.Cause.ENGINE_FAILED : Failure.Cause.UNAVAILABLE;
        listener.onMessage(new Failure(onPrefill ? Failure.Cause.PREFILL_LOST : cause, reason));
    }

    private void succeed() {
        endPrompt();
        Usage usage = reader.count(
                !adapter.cutsPrompts() || 2L * totalTokens <= decode.card().contextTokens());
        learn(usage.completionTokens() - relay.outputTokens() + tokens);
        cancel();
        listener.onCounted(usage);
        listener.onMessage(new FromDecode.Finished(reader.finishReason()));
    }

    /** @param outputTokens of this attempt */
    private void learn(int outputTokens) {
        EnginePace pace = decode.pace();
        int steps = Math.max(0, outputTokens - Math.max(promptShows ? firstTokens : 0, width())) / width();
        double context = (double) totalTokens / Math.max(1, relay.request().listedPrompts()) + steps / 2.0;
        reader.cachedShare().ifPresent(share -> promptWorker.prefixes.onReply(matchedTokens, share * totalTokens));
        if (streaming != null && promptShows) {
            pace.onDecode(steps, streaming.meanRequests(), context, streaming.seconds());
        } else if (promptWorker != decode) {
            pace.onDecode(
                    steps,
                    whole.meanRequests(),
                    context,
                    Math.max(
                            whole.seconds() / 10,
                            whole.seconds() - laneSeconds - promptWorker.pace().seconds(work)));
        } else if (!promptShows && decode.isLoaded()) {
            if (reader.prefillSeconds() > 0 && prompt.wasAlone()) {
                pace.onPrefill(work, reader.prefillSeconds());
            }
            pace.onWholeReply(work, laneSeconds, steps, whole.meanRequests(), context, whole.seconds());
        }
        decode.onReply(whole, outputTokens, work.tokens());
    }

    private void endPrompt() {
        promptDone = true;
        promptWorker.lane.confirm(prompt);
        promptWorker.publishSoon();
    }

    @Override
    public void cancel() {
        if (!closed) {
            closed = true;
            exchange.cancel();
            if (!promptDone) {
                promptWorker.lane.drop(prompt);
                promptWorker.prefixes.remove(chain, matchedTokens);
            }
            decode.leave(this, streaming != null);
        }
    }
}
