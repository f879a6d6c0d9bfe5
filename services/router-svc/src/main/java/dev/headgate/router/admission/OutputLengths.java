package dev.headgate.router.admission;

import dev.headgate.router.placement.Job;

/** How long outputs run, learnt as the chance that a token is the last. That says when decode will have free capacity again. */
public final class OutputLengths {
    private static final double ASSUMED_MEAN_TOKENS = 256;
    private static final double KEPT_PER_ENDING = 0.99;
    private static final double GOLDEN_RATIO = 0.6180339887498949;

    private double tokens;
    private double earlyEndings;

    public void onTokens(Job job, int count) {
        tokens += mayStopEarly(job) ? count : 0;
    }

    /** An output that reached its limit only shows that it would have been longer. */
    public void onEnd(Job job, boolean reachedLimit) {
        if (mayStopEarly(job) && job.emittedTokens() > 0) {
            tokens *= KEPT_PER_ENDING;
            earlyEndings = earlyEndings * KEPT_PER_ENDING + (reachedLimit ? 0 : 1);
        }
    }

    /**
     * A guess at the tokens still to come. Requests get evenly spread quantiles, not all the mean, since of many
     * streams the first ends soon.
     */
    public double remaining(Job job) {
        int limit = Math.max(0, job.generation().maxTokens() - job.emittedTokens());
        if (!mayStopEarly(job)) {
            return limit;
        }
        double mean = (tokens + ASSUMED_MEAN_TOKENS) / (earlyEndings + 1);
        double quantile = (job.serial() * GOLDEN_RATIO + 0.5) % 1;
        return Math.min(limit, -mean * Math.log1p(-quantile));
    }

    private static boolean mayStopEarly(Job job) {
        return job.generation().stopTokenIds().length > 0;
    }
}
