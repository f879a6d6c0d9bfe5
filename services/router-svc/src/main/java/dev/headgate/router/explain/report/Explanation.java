package dev.headgate.router.explain.report;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.Phase;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An answer of {@code /explain}.
 *
 * @param ongoing whether the trouble, or the request, still goes on
 * @param headline the cause in a few plain words
 * @param advice what will help, then what will not
 * @param episodes all the troubles in the span that was asked about; empty for a request
 * @param timeline a request's stages; empty for the cluster
 * @param model the request's, or the one whose queue was the trouble; otherwise null
 */
public record Explanation(
        Diagnosis cause,
        boolean ongoing,
        String headline,
        String summary,
        List<String> evidence,
        List<String> advice,
        List<Trouble> episodes,
        List<Stage> timeline,
        @Nullable String model) {
    /** @param symptomOf the cause that brought it about, if another did */
    public record Trouble(
            Diagnosis cause,
            String from,
            String to,
            boolean ongoing,
            @Nullable Diagnosis symptomOf) {}

    public record Stage(
            Phase stage,
            double startMs,
            double durationMs,
            int attempt,
            @Nullable String worker,
            @Nullable String fault) {}
}
