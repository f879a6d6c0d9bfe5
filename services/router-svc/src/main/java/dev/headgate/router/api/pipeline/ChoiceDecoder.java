package dev.headgate.router.api.pipeline;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headgate.modelfiles.Detokenizer;
import dev.headgate.modelfiles.Tokenizer;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.pipeline.Output.PlacedToken;
import dev.headgate.router.api.pipeline.tools.Parts;
import dev.headgate.router.api.pipeline.tools.ReplySplitter;
import dev.headgate.router.request.Usage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Turns one choice's tokens into text and usage. Streamed and whole replies both come from here, so they agree. */
final class ChoiceDecoder {
    private final PreparedRequest request;
    private final int choice;
    private final Generation generation;
    private final Tokenizer tokenizer;
    private final Detokenizer detokenizer;
    private final StopMatcher stops;
    private final ReplySplitter splitter;
    private List<Token> scoredPrompt = List.of();
    private int decodedCodePoints;
    private int calls;
    private int reasoningTokens;
    private boolean finished;
    private Usage usage;

    ChoiceDecoder(PreparedRequest request, int choice) {
        this.request = request;
        this.choice = choice;
        this.tokenizer = request.model().tokenizer();
        generation = request.promptOf(choice);
        stops = new StopMatcher(request.stops().strings(), request.stops().shown());
        detokenizer = tokenizer.detokenizer(
                request.continuesPrompt() ? generation.promptIds() : new int[0],
                id -> request.tokens().showsSpecialTokens() || stops.spells(spelling(id)));
        splitter = request.splitters().get();
        usage = new Usage(generation.promptIds().length, 0, 0);
    }

    void score(List<Token> promptTokens) {
        scoredPrompt = promptTokens;
    }

    Output push(Token token, int cachedPromptTokens) {
        var text = new StringBuilder();
        List<PlacedToken> echoed =
                token.index() == 0 && request.echo() != InferenceRequest.Echo.NONE ? echo(text) : List.of();
        boolean told = request.echo() != InferenceRequest.Echo.PROMPT_ONLY;
        usage = new Usage(usage.promptTokens(), cachedPromptTokens, usage.completionTokens() + (told ? 1 : 0));
        boolean ends = generation.finishAt(token) == FinishReason.STOP;
        String decoded = !told || (ends && !request.stops().shown()) ? "" : detokenizer.push(token.id());
        PlacedToken placed = place(token, decoded);
        text.append(token.index() < request.stops().minTokens() ? decoded : stops.push(decoded));
        if (told && ends && !request.stops().shown() && stops.spells(spelling(token.id()))) {
            text.append(stops.push(detokenizer.finish())).append(stops.pushUnshown(spelling(token.id())));
        }
        boolean wasReasoning = splitter.isReasoning();
        Parts parts = splitter.push(text.toString());
        reasoningTokens += wasReasoning || splitter.isReasoning() ? 1 : 0;
        int alternatives = request.tokens().promptLogprobs();
        List<Token> scored = token.index() == 0 && alternatives != Sampling.NO_LOGPROBS
                ? scoredPrompt.stream()
                        .map(each -> withAtMost(alternatives, each))
                        .toList()
                : List.of();
        return output(parts, echoed, scored, told ? List.of(placed) : List.of(), null);
    }

    /** Workers give as many alternatives for the prompt as for the output, while a client may want fewer of either. */
    private static Token withAtMost(int alternatives, Token token) {
        Token.Logprobs all = token.logprobs();
        if (all == null || alternatives < 0 || all.topIds().length <= alternatives) {
            return token;
        }
        return new Token(
                token.index(),
                token.id(),
                new Token.Logprobs(
                        all.chosen(),
                        Arrays.copyOf(all.topIds(), alternatives),
                        Arrays.copyOf(all.topValues(), alternatives)));
    }

    private String spelling(int id) {
        return new String(tokenizer.tokenBytes(id), UTF_8);
    }

    /** The prompt as the client spelled it: with its special tokens, but not those that the tokenizer put around it. */
    private List<PlacedToken> echo(StringBuilder text) {
        Detokenizer prompt = tokenizer.verbatimDetokenizer();
        int[] ids = generation.promptIds();
        int[] added = request.addedTo(choice);
        int first = Arrays.mismatch(added, ids) < 0 ? added.length : Arrays.mismatch(added, ids);
        int end = ids.length - (added.length - first);
        List<PlacedToken> echoed = new ArrayList<>();
        for (int i = 0; i < ids.length; i++) {
            String decoded = (i >= first && i < end ? prompt.push(ids[i]) : "") + (i == end - 1 ? prompt.finish() : "");
            echoed.add(place(
                    i == 0 || scoredPrompt.isEmpty() ? new Token(i, ids[i], null) : scoredPrompt.get(i - 1), decoded));
            text.append(decoded);
        }
        return echoed;
    }

    private PlacedToken place(Token token, String decoded) {
        var placed = new PlacedToken(withAtMost(request.topLogprobs(), token), decodedCodePoints);
        decodedCodePoints += decoded.codePointCount(0, decoded.length());
        return placed;
    }

    boolean isFinished() {
        return finished;
    }

    boolean metStopString() {
        return stops.stopped();
    }

    /** Releases whatever was held back. */
    Output finish(Output.Finish reason) {
        finished = true;
        Parts rest = splitter.finish(stops.push(detokenizer.finish()) + stops.finish());
        Output.Finish finish = request.echo() == InferenceRequest.Echo.PROMPT_ONLY
                ? Output.Finish.LENGTH
                : stops.stopped() ? Output.Finish.STOP : reason;
        boolean called = calls + rest.calls() > 0 && !splitter.isInsideCall();
        var end = new Output.End(
                finish == Output.Finish.STOP && called ? Output.Finish.TOOL_CALLS : finish,
                stops.met(),
                reasoningTokens);
        return output(rest, List.of(), List.of(), List.of(), end);
    }

    private Output output(
            Parts parts,
            List<PlacedToken> echoed,
            List<Token> scored,
            List<PlacedToken> tokens,
            Output.@Nullable End end) {
        var output = new Output(choice, parts, calls, echoed, scored, tokens, end, usage);
        calls += parts.calls();
        return output;
    }
}
