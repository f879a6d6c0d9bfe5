package dev.headgate.router.api.pipeline;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.headgate.modelfiles.Detokenizer;
import dev.headgate.modelfiles.Tokenizer;
import dev.headgate.protocol.message.FinishReason;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.pipeline.Output.PlacedToken;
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
    private boolean finished;
    private Usage usage;

    ChoiceDecoder(PreparedRequest request, int choice) {
        this.request = request;
        this.choice = choice;
        this.tokenizer = request.model().tokenizer();
        generation = request.promptOf(choice);
        stops = new StopMatcher(request.stopStrings());
        detokenizer = tokenizer.detokenizer(
                request.continuesPrompt() ? generation.promptIds() : new int[0], id -> stops.spells(spelling(id)));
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
        String decoded = !told || ends ? "" : detokenizer.push(token.id());
        PlacedToken placed = place(token, decoded);
        text.append(stops.push(decoded));
        if (told && ends && stops.spells(spelling(token.id()))) {
            text.append(stops.push(detokenizer.finish())).append(stops.pushUnshown(spelling(token.id())));
        }
        return output(splitter.push(text.toString()), echoed, told ? List.of(placed) : List.of(), null);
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
        var placed = new PlacedToken(token, decodedCodePoints);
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
        ReplySplitter.Parts rest = splitter.finish(stops.push(detokenizer.finish()) + stops.finish());
        Output.Finish finish = request.echo() == InferenceRequest.Echo.PROMPT_ONLY
                ? Output.Finish.LENGTH
                : stops.stopped() ? Output.Finish.STOP : reason;
        boolean called = calls > 0 || !rest.calls().isEmpty();
        return output(
                rest, List.of(), List.of(), finish == Output.Finish.STOP && called ? Output.Finish.TOOL_CALLS : finish);
    }

    private Output output(
            ReplySplitter.Parts parts,
            List<PlacedToken> echoed,
            List<PlacedToken> tokens,
            Output.@Nullable Finish finish) {
        var output = new Output(choice, parts, calls, echoed, tokens, finish, usage);
        calls += parts.calls().size();
        return output;
    }
}
