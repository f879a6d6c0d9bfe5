package dev.headgate.router.explain;

import static dev.headgate.router.explain.Words.fullness;
import static dev.headgate.router.explain.Words.percent;
import static dev.headgate.router.explain.Words.seconds;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Policy;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.ToDoubleFunction;

/**
 * What will help against a cause, and what will not.
 *
 * @param samples the time of the trouble
 * @param traffic a span that is long enough to show what the prompts have in common
 */
record Advice(List<Sample> samples, Tally traffic, Policy.Mode admission) {
    /** Pools below this are not what holds requests back. */
    private static final double ROOMY = 0.7;

    private static final int CROWD_OF_STREAMS = 8;

    /** Of the prompt tokens. Fewer repeated but uncached ones are not worth more cache. */
    private static final double WORTH_CACHING = 0.1;

    List<String> against(Diagnosis cause) {
        List<String> advice = new ArrayList<>();
        if (Episodes.queueing(cause) && queueTooShort()) {
            return List.of("Raise --max-queued-requests: the requests that it turned away had time to wait.");
        }
        if (Episodes.queueing(cause) && relayed()) {
            advice.add(
                    cause == Diagnosis.PREFILL_BACKLOG
                            ? "Add engines or prefill workers, on cores or GPUs of their own, or send fewer or shorter prompts."
                            : "Add engines, or give them more slots and KV memory. A lower max_tokens frees a slot sooner.");
            deadline(cause).ifPresent(advice::add);
            return advice;
        }
        switch (cause) {
            case PREFILL_BACKLOG -> {
                advice.add("Add prefill workers, on cores or GPUs of their own, or send fewer or shorter prompts.");
                deadline(cause).ifPresent(advice::add);
                cache().ifPresent(advice::add);
                memory().ifPresent(advice::add);
            }
            case DECODE_KV_EXHAUSTED -> {
                advice.add(
                        slotsBind()
                                ? "Raise --max-running-requests, which was reached, or add decode workers."
                                : "Give decode more KV: raise --max-total-tokens or --mem-fraction-static, use a smaller"
                                        + " --kv-cache-dtype, or add decode workers. A lower max_tokens frees pages sooner.");
                deadline(cause).ifPresent(advice::add);
                if (slotsBind()) {
                    memory().ifPresent(advice::add);
                }
                advice.add("More prefill workers will not help: requests were waiting for decode, not for prefill.");
            }
            case TRANSFER_STALLED -> {
                advice.add("Check the network between decode and prefill workers, which must reach each other at the"
                        + " router's addresses for them. Wrong checksums point to bad memory or a bad link.");
                advice.add(
                        "Try another --kv-transport. Meanwhile a request whose KV transfer fails twice is prefilled on decode.");
                advice.add("More workers or more memory will not help: the pages were computed, and did not arrive.");
            }
            case WORKER_DOWN -> {
                advice.add("Read the worker's log, and the kernel's for an out-of-memory kill. Restart it, or remove it"
                        + " with DELETE /workers if it is gone for good.");
                advice.add("With two workers of each role, requests move at once instead of waiting for a restart.");
                advice.add("A longer deadline or more cache will not help: the capacity itself was missing.");
            }
            case TENANT_LIMITED -> {
                advice.add(
                        "Raise that limit in the tenant's entry of the config file, or have its client honour Retry-After.");
                advice.add("More workers will not help: a tenant's limits apply however idle the cluster is.");
            }
            case CLIENT_TIMEOUTS -> {
                advice.add(
                        "Raise the clients' timeouts or deadlines, stream the replies, or ask for less: shorter prompts"
                                + " or a lower max_tokens.");
                advice.add(
                        decodeCrowded()
                                ? "Or add decode workers, so that fewer streams share each step. More prefill workers will not help."
                                : "More workers will not help: these requests did not wait behind others.");
            }
            case HEALTHY -> {}
        }
        return advice;
    }

    /** Whether the longest queue was in front of other engines, whose memory and caches Headgate does not manage. */
    boolean relayed() {
        return samples.stream()
                .map(Sample::backlog)
                .max(Comparator.comparingDouble(Sample.Backlog::severity))
                .filter(Sample.Backlog::relayed)
                .isPresent();
    }

    /** Whether it was the count of requests that filled decode, and not their pages. */
    boolean slotsBind() {
        return most(Sample::decodeSlotUse) >= 1 && most(Sample::decodePoolUse) < ROOMY;
    }

    /** Whether it was the cap on queued requests that refused them, with little work in the queue. */
    boolean queueTooShort() {
        Tally ended = Tally.of(samples);
        Tally.Harm harm = ended.allHarm();
        return 2 * ended.endedWith(EndReason.Cause.QUEUE_FULL) > harm.total()
                && harm.longestWaitSeconds() < most(Sample::deadlineSeconds) / 2;
    }

    /** Whether clients left in mid-reply while their streams shared each step with many others. */
    boolean decodeCrowded() {
        Tally.Harm harm = Tally.of(samples).harmBy(Diagnosis.CLIENT_TIMEOUTS);
        return most(Sample::decodeStreams) >= CROWD_OF_STREAMS && harm.abandoned() > 2 * harm.abandonedEarly();
    }

    private Optional<String> deadline(Diagnosis cause) {
        Tally.Harm harm = Tally.of(samples).harmBy(cause);
        List<String> steps = new ArrayList<>();
        if (admission != Policy.Mode.ENFORCE) {
            steps.add("start the router with --admission enforce");
        }
        if (harm.abandoned() > 0 && most(Sample::deadlineSeconds) > harm.patienceSeconds() / harm.abandoned()) {
            steps.add("set --ttft-deadline below the " + seconds(harm.patienceSeconds() / harm.abandoned())
                    + " that clients waited");
        }
        return steps.isEmpty()
                ? Optional.empty()
                : Optional.of("So that what cannot be served in time is refused at once, "
                        + String.join(", and ", steps) + ".");
    }

    private Optional<String> cache() {
        if (traffic.promptTokens() == 0) {
            return Optional.empty();
        }
        double repeated = (double) traffic.repeatedTokens() / traffic.promptTokens();
        double cached = (double) traffic.cachedTokens() / traffic.promptTokens();
        String facts = percent(repeated) + " of the prompt tokens repeated an earlier prompt, and the cache supplied "
                + percent(cached) + ".";
        return Optional.of(
                repeated - cached >= WORTH_CACHING
                        ? "Raise --hicache-size, or add --hicache-dir: " + facts
                        : "More cache will not help: " + facts);
    }

    private Optional<String> memory() {
        double use = most(Sample::decodePoolUse);
        return use < ROOMY
                ? Optional.of("More memory will not help: decode's KV pools were " + fullness(use) + ".")
                : Optional.empty();
    }

    private double most(ToDoubleFunction<Sample> value) {
        return samples.stream().mapToDouble(value).max().orElse(0);
    }
}
