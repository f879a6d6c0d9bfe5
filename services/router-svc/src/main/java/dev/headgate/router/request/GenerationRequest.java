package dev.headgate.router.request;

import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.Steering;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * One client request, in token ids. However many choices it has, it is admitted, limited, drained and counted as one.
 * Choices are numbered prompt by prompt, as in OpenAI's replies.
 *
 * @param prompts each carries the request's id
 * @param choicesPerPrompt OpenAI's {@code n}
 * @param passthrough null for Headgate's own workers. Otherwise there is one prompt and one choice, which stand for all.
 */
public record GenerationRequest(
        String model,
        List<Generation> prompts,
        int choicesPerPrompt,
        RequestContext context,
        @Nullable Passthrough passthrough) {
    public GenerationRequest withPrompts(UnaryOperator<Generation> change) {
        return new GenerationRequest(
                model, prompts.stream().map(change).toList(), choicesPerPrompt, context, passthrough);
    }

    public String id() {
        return prompts.getFirst().requestId();
    }

    public int choices() {
        return prompts.size() * choicesPerPrompt;
    }

    /** A prompt counts once, however many choices it has. */
    public int promptTokens() {
        return prompts.stream().mapToInt(prompt -> prompt.promptIds().length).sum();
    }

    /** Whether it is the choice for which its prompt is computed. The others find the prompt cached. */
    public boolean computesPrompt(int choice) {
        return choice % choicesPerPrompt == 0;
    }

    /** What a worker gets for one choice. Those of one prompt differ in their seeds. */
    public Generation generationOf(int choice) {
        Generation prompt = prompts.get(choice / choicesPerPrompt);
        Sampling sampling = prompt.sampling();
        Steering steering = sampling.steering();
        return prompt.sibling(
                choice == 0 ? id() : id() + "-" + choice,
                sampling.with(
                        sampling.seed() + choice % choicesPerPrompt,
                        computesPrompt(choice)
                                ? steering
                                : new Steering(steering.bias(), steering.grammar(), false, steering.minTokens())));
    }
}
