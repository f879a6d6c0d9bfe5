package dev.headgate.router.openai;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import dev.headgate.router.tools.ReplySplitter;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A valid request of any route: what the cluster is to generate, and how the client wants it told.
 *
 * @param alias the client's own name for it, by which it can be aborted
 * @param batched whether the prompts came as a list, even of one
 * @param outputsPerPrompt OpenAI's {@code n}
 * @param splitters makes what sorts one choice's text
 */
record CompletionRequest(
        Endpoint endpoint,
        String id,
        @Nullable String alias,
        List<Generation> prompts,
        boolean batched,
        int outputsPerPrompt,
        List<String> stopStrings,
        Supplier<ReplySplitter> splitters,
        Delivery delivery,
        Echo echo,
        boolean returnTokenIds,
        boolean spellTokensAsIds) {
    enum Delivery {
        WHOLE,
        STREAM,
        STREAM_THEN_USAGE,
        STREAM_WITH_RUNNING_USAGE
    }

    enum Echo {
        NONE,
        PROMPT_THEN_OUTPUT,
        /** The one token that the cluster has to generate is not told. */
        PROMPT_ONLY
    }

    int choices() {
        return prompts.size() * outputsPerPrompt;
    }

    Generation promptOf(int choice) {
        return prompts.get(choice / outputsPerPrompt);
    }

    /** Each choice is a request of its own to the cluster. Those of one prompt differ in their seeds. */
    Generation generationOf(int choice) {
        Generation prompt = promptOf(choice);
        Sampling sampling = prompt.sampling();
        Steering steering = sampling.steering();
        int output = choice % outputsPerPrompt;
        return prompt.sibling(
                choice == 0 ? id : id + "-" + choice,
                output == 0
                        ? sampling
                        : sampling.with(
                                sampling.seed() + output, new Steering(steering.bias(), steering.grammar(), false)));
    }

    /** How many alternatives come with each token, or {@link Sampling#NO_LOGPROBS}. */
    int topLogprobs() {
        return prompts.getFirst().sampling().topLogprobs();
    }

    boolean wantsLogprobs() {
        return topLogprobs() != Sampling.NO_LOGPROBS;
    }
}
