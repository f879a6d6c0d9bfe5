package dev.headgate.router.tenant;

import dev.headgate.launch.Rate;
import dev.headgate.launch.TenantConfig;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Quota;
import dev.headgate.router.request.Usage;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** One tenant's three limits, and what it has used of them. Its lock guards all three. */
final class Allowance {
    /** Nothing says when one of the tenant's own requests will end. */
    private static final Duration BULKHEAD_RETRY_AFTER = Duration.ofSeconds(1);

    /** Each wait gets up to a quarter more, so that refused clients do not return together. */
    private static final Duration MAX_JITTER = Duration.ofSeconds(1);

    sealed interface Decision {}

    record Refused(EndReason.Failed reason) implements Decision {}

    /** A request that is within the limits, and has been charged for all its prompts. One thread at a time uses it. */
    final class Pass implements Decision {
        private int chargedPromptTokens;
        private int servedPromptTokens;
        private int outputTokens;

        private Pass(int promptTokens) {
            this.chargedPromptTokens = promptTokens;
        }

        /** @param promptTokens of the prompt whose first token this is; otherwise 0 */
        void onToken(int promptTokens) {
            servedPromptTokens += promptTokens;
            outputTokens++;
            take(1);
        }

        /** Another engine has counted what was only estimated. */
        void recount(Usage usage) {
            int more = usage.promptTokens() - chargedPromptTokens + usage.completionTokens() - outputTokens;
            take(Math.max(0, more));
            refund(Math.max(0, -more));
            chargedPromptTokens = usage.promptTokens();
            servedPromptTokens = usage.promptTokens();
        }

        /**
         * Refunds the prompts that got no token. A client that hung up or aborted still pays for what was computed, or that
         * would be a way around the limit.
         */
        void settle(Outcome outcome) {
            boolean serversDoing = outcome.reason() instanceof EndReason.Failed failed
                    && failed.cause() != EndReason.Cause.CLIENT_LEFT;
            int owed = Math.max(servedPromptTokens, serversDoing ? 0 : outcome.computedTokens());
            refund(Math.max(0, chargedPromptTokens - owed));
            release();
        }
    }

    private final LongSupplier nanoClock;
    private TenantConfig config;
    private @Nullable Bulkhead bulkhead;
    private @Nullable RequestWindow requests;
    private @Nullable TokenBucket tokens;
    private int activeRequests;

    Allowance(TenantConfig config, LongSupplier nanoClock) {
        this.nanoClock = nanoClock;
        this.config = config;
        change(config);
    }

    /** What has been used counts against the new limits. */
    synchronized void change(TenantConfig newConfig) {
        config = newConfig;
        bulkhead = config.maxConcurrentRequests()
                .map(limit -> new Bulkhead(limit, activeRequests))
                .orElse(null);
        Rate requestRate = config.requestRate().orElse(null);
        if (requestRate != null && requests != null) {
            requests.change(requestRate);
        } else {
            requests = requestRate == null ? null : new RequestWindow(requestRate, nanoClock);
        }
        Rate tokenRate = config.tokenRate().orElse(null);
        if (tokenRate != null && tokens != null) {
            tokens.change(tokenRate);
        } else {
            tokens = tokenRate == null ? null : new TokenBucket(tokenRate, nanoClock);
        }
    }

    synchronized int activeRequests() {
        return activeRequests;
    }

    synchronized List<Quota> quotas() {
        List<Quota> quotas = new ArrayList<>();
        if (requests != null) {
            quotas.add(requests.quota());
        }
        if (tokens != null) {
            quotas.add(tokens.quota());
        }
        return quotas;
    }

    /** A refusal uses up nothing. The request rate comes last, since only it cannot be undone. */
    synchronized Decision admit(int promptTokens) {
        if (bulkhead != null && !bulkhead.tryAcquire()) {
            return refusal(
                    EndReason.Cause.TENANT_CONCURRENCY,
                    "concurrent requests",
                    config.maxConcurrentRequests(),
                    BULKHEAD_RETRY_AFTER);
        }
        activeRequests++;
        Duration wait = tokens == null ? Duration.ZERO : tokens.tryTake(promptTokens);
        if (wait.isPositive()) {
            release();
            return refusal(EndReason.Cause.TENANT_TOKEN_RATE, "tokens", config.tokenRate(), wait);
        }
        wait = requests == null ? Duration.ZERO : requests.tryCount();
        if (wait.isPositive()) {
            refund(promptTokens);
            release();
            return refusal(EndReason.Cause.TENANT_REQUEST_RATE, "requests", config.requestRate(), wait);
        }
        return new Pass(promptTokens);
    }

    private synchronized void release() {
        activeRequests--;
        if (bulkhead != null) {
            bulkhead.release();
        }
    }

    private synchronized void take(int count) {
        if (tokens != null) {
            tokens.take(count);
        }
    }

    private synchronized void refund(int promptTokens) {
        if (tokens != null) {
            tokens.refund(promptTokens);
        }
    }

    private Refused refusal(EndReason.Cause cause, String what, Optional<?> limit, Duration wait) {
        String message = "Tenant " + config.name() + " is at its limit on " + what + ", " + limit.orElseThrow() + ".";
        long jitterNanos = ThreadLocalRandom.current().nextLong(1 + Math.min(wait.toNanos() / 4, MAX_JITTER.toNanos()));
        return new Refused(new EndReason.Failed(cause, message, wait.plusNanos(jitterNanos)));
    }
}
