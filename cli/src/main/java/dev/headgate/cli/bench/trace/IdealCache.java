package dev.headgate.cli.bench.trace;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * What one cache without a limit would supply, if it began empty and took the requests one by one.
 *
 * @param workingSetTokens the distinct full pages of all prompts
 */
record IdealCache(int pageTokens, long promptTokens, long cachedTokens, long workingSetTokens) {
    static IdealCache of(List<TraceRequest> lines, int pageTokens) {
        Map<Long, Integer> seenTokens = new HashMap<>();
        long prompt = 0;
        long cached = 0;
        long workingSet = 0;
        for (TraceRequest line : lines) {
            int shared = 0;
            for (int block = 0; block < line.blockIds().length; block++) {
                int seen = seenTokens.getOrDefault(line.blockIds()[block], 0);
                if (shared == block * line.blockTokens()) {
                    shared += Math.min(seen, line.tokensIn(block));
                }
                seenTokens.put(line.blockIds()[block], Math.max(seen, line.tokensIn(block)));
            }
            prompt += line.inputTokens();
            // The last token is always computed, to get logits.
            cached += (long) (Math.min(shared, line.inputTokens() - 1) / pageTokens) * pageTokens;
            workingSet += (long) (line.inputTokens() / pageTokens - shared / pageTokens) * pageTokens;
        }
        return new IdealCache(pageTokens, prompt, cached, workingSet);
    }

    double hitRatio() {
        return (double) cachedTokens / promptTokens;
    }
}
