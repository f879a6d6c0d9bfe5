package dev.headgate.cli.bench;

import java.util.List;
import java.util.Locale;

/** Requests that are sent together, and the rule that turns their timings into tokens per second. */
sealed interface Workload {
    String name();

    int streams();

    int promptTokens();

    int outputTokens();

    double tokensPerSecond(List<Completion> completions);

    /** The lengths of the prompts that are sent one after another once every stream has begun, and are not measured. */
    default List<Integer> interruptions() {
        return List.of();
    }

    /** Prompt tokens computed, over the time to the first token. */
    record Prefill(int promptTokens) implements Workload {
        @Override
        public String name() {
            return String.format(Locale.ROOT, "prefill, %,d tokens", promptTokens);
        }

        @Override
        public int streams() {
            return 1;
        }

        @Override
        public int outputTokens() {
            return 1;
        }

        @Override
        public double tokensPerSecond(List<Completion> completions) {
            Completion only = completions.getFirst();
            return (only.promptTokens() - only.cachedTokens()) / (only.firstTokenMillis() / 1e3);
        }
    }

    /**
     * The tokens after each stream's first, over the time from the earliest first token to the last token of all. One
     * window for all streams means that a server gains nothing by running them one after another.
     */
    record Decode(int streams, int promptTokens, int outputTokens, List<Integer> interruptions) implements Workload {
        /** Short, since the prompts of later streams are computed inside the window. */
        static final int PROMPT_TOKENS = 8;

        private static final double MIN_CHUNKS_PER_TOKEN = 0.95;

        Decode(int streams, int outputTokens) {
            this(streams, PROMPT_TOKENS, outputTokens, List.of());
        }

        @Override
        public String name() {
            if (!interruptions.isEmpty()) {
                return streams + " streams, interrupted";
            }
            return promptTokens == PROMPT_TOKENS
                    ? "decode, " + streams + (streams == 1 ? " stream" : " streams")
                    : String.format(Locale.ROOT, "decode at %,d tokens", promptTokens);
        }

        @Override
        public double tokensPerSecond(List<Completion> completions) {
            // A first chunk that holds several tokens would hide their time. Where chunks are too few to rule that
            // out, the window opens with the requests instead, which can only understate the rate.
            boolean tokenByToken = completions.stream()
                    .allMatch(stream -> stream.chunkNanos().size() >= MIN_CHUNKS_PER_TOKEN * stream.outputTokens());
            long sent =
                    completions.stream().mapToLong(Completion::sentNanos).min().orElseThrow();
            long first = completions.stream()
                    .mapToLong(Completion::firstTokenNanos)
                    .min()
                    .orElseThrow();
            long last = completions.stream()
                    .mapToLong(Completion::finishedNanos)
                    .max()
                    .orElseThrow();
            long tokens =
                    completions.stream().mapToLong(Completion::outputTokens).sum();
            return tokenByToken && last > first
                    ? (tokens - completions.size()) / ((last - first) / 1e9)
                    : tokens / ((last - sent) / 1e9);
        }
    }
}
