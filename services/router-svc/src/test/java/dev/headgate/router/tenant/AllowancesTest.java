package dev.headgate.router.tenant;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Rate;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.launch.TenantConfig;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.Quota;
import dev.headgate.router.request.RequestTrace;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AllowancesTest {
    private static final Rate HUNDRED_A_SECOND = new Rate(100, Duration.ofSeconds(1));

    private final AtomicLong nowNanos = new AtomicLong();

    @ParameterizedTest
    @CsvSource({
        "OVERLOADED, 0, 0, 100",
        "ATTEMPTS_EXHAUSTED, 80, 0, 100",
        "CLIENT_LEFT, 0, 0, 100",
        "CLIENT_LEFT, 30, 0, 70",
        "CLIENT_LEFT, 160, 0, 20",
        "CLIENT_LEFT, 10, 80, 19",
        "CLIENT_LEFT, 45, 30, 54",
        "SHUTTING_DOWN, 45, 30, 69"
    })
    void aPromptWithoutATokenIsRefundedExceptForWorkThatItsClientThrewAway(
            EndReason.Cause cause, int computed, int servedPromptTokens, int tokensLeft) {
        var config = new TenantConfig(
                "a", List.of("k"), Optional.empty(), Optional.empty(), Optional.of(HUNDRED_A_SECOND), 1, 0, "a");
        var allowances = new Allowances(List.of(config), nowNanos::get);
        Allowance allowance = allowances.of("a");
        var pass = (Allowance.Pass) allowance.admit(80);
        if (servedPromptTokens > 0) {
            pass.onToken(servedPromptTokens);
        }

        pass.settle(new Outcome(
                "id",
                "a",
                new EndReason.Failed(cause, "", null),
                Outcome.Stage.PREFILL,
                80,
                0,
                computed,
                Math.min(1, servedPromptTokens),
                1,
                null,
                false,
                null,
                Duration.ZERO,
                RequestTrace.NONE,
                null));

        assertThat(allowance.admit(tokensLeft)).isInstanceOf(Allowance.Pass.class);
        assertThat(allowance.admit(1)).isInstanceOf(Allowance.Refused.class);
    }

    @Test
    void aPromptLargerThanTheBucketGetsInWhenItIsFullAndLeavesADebt() {
        var bucket = new TokenBucket(HUNDRED_A_SECOND, nowNanos::get);

        assertThat(bucket.tryTake(350)).isZero();
        assertThat(bucket.tryTake(350)).isEqualTo(Duration.ofMillis(3500));
        nowNanos.addAndGet(Duration.ofMillis(3500).toNanos());

        assertThat(bucket.tryTake(350)).isZero();
    }

    @Test
    void neitherTimeNorRefundsOverfillTheBucket() {
        var bucket = new TokenBucket(HUNDRED_A_SECOND, nowNanos::get);
        nowNanos.addAndGet(Duration.ofHours(1).toNanos());
        bucket.refund(50);

        assertThat(bucket.tryTake(100)).isZero();
        assertThat(bucket.tryTake(1)).isEqualTo(Duration.ofMillis(10));
    }

    @Test
    void aClientThatKeepsRetryingGetsIntoTheNextWindow() {
        var window = new RequestWindow(new Rate(1, Duration.ofMillis(100)), nowNanos::get);

        assertThat(IntStream.range(0, 7).mapToObj(_ -> {
                    nowNanos.addAndGet(Duration.ofMillis(40).toNanos());
                    return window.tryCount().toMillis();
                }))
                .containsExactly(0L, 60L, 20L, 0L, 60L, 20L, 0L);
    }

    private static List<TenantConfig> tenants(String limits) {
        return Settings.parse(
                        Role.ROUTER, new String[0], Map.of("HEADGATE_TENANTS", "[{name: a, key: k, " + limits + "}]"))
                .get(Flags.TENANTS);
    }

    @ParameterizedTest
    @CsvSource({"10/h, 100/h, 7, 40", "20/h, 500/h, 17, 440", "2/h, 10/h, 0, 0"})
    void aReloadKeepsWhatHasBeenUsed(String requestRate, String tokenRate, int requestsLeft, int tokensLeft) {
        var allowances = new Allowances(tenants("request-rate: 10/h, token-rate: 100/h"), nowNanos::get);
        IntStream.range(0, 3).forEach(_ -> allowances.of("a").admit(20));

        allowances.change(List.of());
        allowances.change(tenants("request-rate: " + requestRate + ", token-rate: " + tokenRate));

        assertThat(allowances.of("a").quotas()).map(Quota::remaining).containsExactly(requestsLeft, tokensLeft);
        nowNanos.addAndGet(Duration.ofHours(1).toNanos());
        assertThat(allowances.of("a").quotas()).allMatch(quota -> quota.remaining() == quota.limit());
    }

    @Test
    void runningRequestsCountAgainstANewLimitOnConcurrency() {
        var allowances = new Allowances(tenants("weight: 1"), nowNanos::get);
        Allowance allowance = allowances.of("a");
        List<Allowance.Pass> running = IntStream.range(0, 3)
                .mapToObj(_ -> (Allowance.Pass) allowance.admit(1))
                .toList();
        Outcome left = Outcome.refused(
                "id", Tenant.DEFAULT, new EndReason.Failed(EndReason.Cause.CLIENT_LEFT, "", null), 1, null);

        allowances.change(tenants("max-concurrent-requests: 2"));

        running.get(0).settle(left);
        assertThat(allowance.admit(1)).isInstanceOf(Allowance.Refused.class);
        running.get(1).settle(left);
        assertThat(allowance.admit(1)).isInstanceOf(Allowance.Pass.class);
        assertThat(allowance.admit(1)).isInstanceOf(Allowance.Refused.class);
        assertThat(allowance.activeRequests()).isEqualTo(2);
    }

    @Test
    void theBulkheadNeitherPassesItsLimitNorLosesAPermitUnderContention() throws InterruptedException {
        var bulkhead = new Bulkhead(2, 0);
        var held = new AtomicInteger();
        var mostHeld = new AtomicInteger();
        Runnable client = () -> {
            for (int i = 0; i < 2000; i++) {
                if (bulkhead.tryAcquire()) {
                    mostHeld.accumulateAndGet(held.incrementAndGet(), Math::max);
                    LockSupport.parkNanos(1000);
                    held.decrementAndGet();
                    bulkhead.release();
                }
            }
        };

        for (Thread thread : IntStream.range(0, 6)
                .mapToObj(_ -> Thread.ofPlatform().start(client))
                .toList()) {
            thread.join();
        }

        assertThat(mostHeld.get()).isBetween(1, 2);
        assertThat(IntStream.range(0, 4).mapToObj(_ -> bulkhead.tryAcquire()))
                .containsExactly(true, true, false, false);
    }
}
