package dev.headgate.router.tenant;

import dev.headgate.launch.TenantConfig;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Usage;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** One tenant's three limits, and what it has used of them. */
final class Allowance {
    /** Nothing says when one of the tenant's own requests will end. */
    private static final Duration BULKHEAD_RETRY_AFTER = Duration.ofSeconds(1);

    /** Each wait gets up to a quarter more, so that refused clients do not return together. */
    private static final Duration MAX_JITTER = Duration.ofSeconds(1);

    sealed interface Decision {}

    record Refused(EndReason.Failed reason) implements Decision {}

    /** A request that is within the limits, and has been charged for all its prompts. One thread at a time uses it. */
    final class Pass implements Decision {
        private final Bulkhead.Permit permit;
        private int chargedPromptTokens;
        private int servedPromptTokens;
        private int outputTokens;

        private Pass(Bulkhead.Permit permit, int promptTokens) {
            this.permit = permit;
            this.chargedPromptTokens = promptTokens;
            activeRequests.incrementAndGet();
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
            permit.release();
            activeRequests.decrementAndGet();
        }
    }

    private final TenantConfig config;
    private final @Nullable Bulkhead bulkhead;
    private final @Nullable RequestWindow requests;
    private final @Nullable TokenBucket tokens;
    private final AtomicInteger activeRequests = new AtomicInteger();

    Allowance(TenantConfig config, LongSupplier nanoClock) {
        this.config = config;
        this.bulkhead = config.maxConcurrentRequests().map(Bulkhead::new).orElse(null);
        this.requests = config.requestRate().map(RequestWindow::new).orElse(null);
        this.tokens =
                config.tokenRate().map(rate -> new TokenBucket(rate, nanoClock)).orElse(null);
    }

    int activeRequests() {
        return activeRequests.get();
    }

    /** A refusal uses up nothing. The request rate comes last, since only it cannot be undone. */
    Decision admit(int promptTokens) {
        Bulkhead.Permit permit =
                bulkhead == null ? () -> {} : bulkhead.tryAcquire().orElse(null);
        if (permit == null) {
            return refusal(
                    EndReason.Cause.TENANT_CONCURRENCY,
                    "concurrent requests",
                    config.maxConcurrentRequests(),
                    BULKHEAD_RETRY_AFTER);
        }
        Duration wait = tokens == null ? Duration.ZERO : tokens.tryTake(promptTokens);
        if (wait.isPositive()) {
            permit.release();
            return refusal(EndReason.Cause.TENANT_TOKEN_RATE, "tokens", config.tokenRate(), wait);
        }
        wait = requests == null ? Duration.ZERO : requests.tryCount();
        if (wait.isPositive()) {
            refund(promptTokens);
            permit.release();
            return refusal(EndReason.Cause.TENANT_REQUEST_RATE, "requests", config.requestRate(), wait);
        }
        return new Pass(permit, promptTokens);
    }

    private void take(int count) {
        if (tokens != null) {
            tokens.take(count);
        }
    }

    private void refund(int promptTokens) {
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
