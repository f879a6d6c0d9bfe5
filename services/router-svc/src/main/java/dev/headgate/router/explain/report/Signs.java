package dev.headgate.router.explain.report;

import dev.headgate.router.explain.recording.Blame;
import dev.headgate.router.explain.recording.Condition;
import dev.headgate.router.explain.recording.Sample;
import dev.headgate.router.explain.recording.Tally;
import dev.headgate.router.request.Diagnosis;

/** What one second's sample says for each cause. {@link Episodes} decides whether that amounts to anything. */
final class Signs {
    /** Of the server's deadline. A prompt that waits longer for prefill is a sign of overload, though it may still be served. */
    private static final double WORRYING_SHARE = 0.5;

    private static final double MOST_TOLERATED_WAIT_SECONDS = 10;
    private static final double STALLED_TRANSFER_SECONDS = 2;

    private Signs() {}

    /** Whether it proves the cause, or at least fits it. Clients also leave for reasons of their own. */
    static boolean show(Sample sample, Diagnosis cause) {
        Tally.Harm harm = sample.ended().harmBy(cause);
        return prove(sample, cause)
                || switch (cause) {
                    case WORKER_ERRORS ->
                        harm.total() > 0
                                || sample.condition().errors().count() > 0
                                || sample.condition().absentFor(cause).findAny().isPresent();
                    case INTAKE_FULL -> sample.condition().intake().full();
                    case DECODE_KV_EXHAUSTED, PREFILL_BACKLOG, DEADLINE_TOO_SHORT -> harm.total() > 0;
                    case CLIENT_TIMEOUTS ->
                        harm.total()
                                        + sample.ended()
                                                .harmBy(Diagnosis.CANCELLED)
                                                .total()
                                > 0;
                    case UNKNOWN -> sample.ended().unexplained() > 0;
                    case ROUTER_RESTARTED,
                            ROUTER_STALLED,
                            WORKER_DOWN,
                            SHUTTING_DOWN,
                            STARTING,
                            NOT_SERVING,
                            TRANSFER_STALLED,
                            TENANT_LIMITED,
                            CANCELLED,
                            REJECTED,
                            HEALTHY -> false;
                };
    }

    /** Whether this second alone is enough. */
    static boolean prove(Sample sample, Diagnosis cause) {
        Condition condition = sample.condition();
        Tally.Harm harm = sample.ended().harmBy(cause);
        boolean harmed = harm.refused() + harm.failed() > 0;
        double wait = sample.backlog().bottleneck() == cause ? sample.backlog().worstWaitSeconds() : 0;
        double worrying = Math.min(
                MOST_TOLERATED_WAIT_SECONDS, WORRYING_SHARE * sample.setup().deadlineSeconds());
        return condition.standstill() == cause
                || switch (cause) {
                    case ROUTER_RESTARTED -> condition.diedAtMillis() > 0;
                    case ROUTER_STALLED -> condition.stalledSeconds() > 0;
                    case WORKER_DOWN, SHUTTING_DOWN ->
                        harm.failed() > 0
                                || condition.absentFor(cause).findAny().isPresent();
                    case STARTING, NOT_SERVING, WORKER_ERRORS -> harm.failed() > 0;
                    case TRANSFER_STALLED ->
                        sample.handOverFailures() > 0 || sample.longestTransferSeconds() >= STALLED_TRANSFER_SECONDS;
                    case INTAKE_FULL -> harmed || condition.intake().turnedAway() > 0;
                    // Other engines often have few slots, and their number takes some waits to find.
                    case DECODE_KV_EXHAUSTED ->
                        harmed
                                || sample.preemptions() > 0
                                || Math.max(wait, sample.longestPreemptionSeconds())
                                        >= (sample.backlog().relayed() ? worrying : Blame.SLOW_SECONDS);
                    case PREFILL_BACKLOG -> harmed || wait >= worrying;
                    case TENANT_LIMITED -> harmed;
                    case DEADLINE_TOO_SHORT, CLIENT_TIMEOUTS, UNKNOWN, CANCELLED, REJECTED, HEALTHY -> false;
                };
    }
}
