package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.headgate.protocol.cache.Tier;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.request.EndReason;
import dev.headgate.router.request.Outcome;
import dev.headgate.router.request.RequestContext;
import dev.headgate.router.request.RequestTrace;
import dev.headgate.router.request.Tenant;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;

/** Random clusters under random faults. Replay one with {@code -Dseed=N}, which also turns the logs on. */
class ChaosTest {
    private static final int SEEDS = Integer.getInteger("seeds", 2_000);
    private static final int FIRST_SEEDS = 50;
    private static final Duration STORM = Duration.ofSeconds(6);
    private static final int MAX_QUEUED = 8;
    private static final List<Tenant> TENANTS =
            List.of(Tenant.DEFAULT, new Tenant("heavy", 3, 0, "heavy", 3), new Tenant("urgent", 1, 1));

    // All the seeds are one test, which can outlast the default limit on a busy machine.
    @Timeout(value = 15, unit = TimeUnit.MINUTES)
    @Test
    @Tag("slow")
    void everyRequestEndsOnceWithRightTokensAndNothingLeaks() {
        Long only = Long.getLong("seed");
        Map<String, Integer> endings = new TreeMap<>();
        Map<Tier, Long> loadedTokens = new EnumMap<>(Tier.class);
        for (long seed : only == null ? LongStream.range(0, SEEDS).toArray() : new long[] {only}) {
            try (Cluster cluster = run(seed)) {
                cluster.workers.stream()
                        .flatMap(worker -> worker.engine.cache().use().stream())
                        .forEach(use -> loadedTokens.merge(use.tier(), use.loadedTokens(), Long::sum));
                for (Call call : cluster.calls.values()) {
                    endings.merge(
                            call.outcome.cause()
                                    + (call.outcome.attempts() > 1 ? " after moving" : "")
                                    + (call.request.choices() > 1 ? " in a group" : ""),
                            1,
                            Integer::sum);
                }
            } catch (AssertionError | RuntimeException | IOException e) {
                throw failure(seed, e);
            }
        }

        System.out.println(endings + " " + loadedTokens);
        if (only == null) {
            assertThat(List.of(Tier.HOST, Tier.DISK, Tier.PEER)).allMatch(tier -> loadedTokens.get(tier) > SEEDS);
            assertThat(endings)
                    .containsKeys(
                            "length",
                            "length after moving",
                            "length in a group",
                            "length after moving in a group",
                            "client_left in a group",
                            "client_left",
                            "queue_full",
                            "overloaded",
                            "deadline_missed",
                            "deadline_missed after moving",
                            "deadline_unreachable",
                            "no_worker",
                            "attempts_exhausted after moving")
                    .allSatisfy((ending, _) -> assertThat(ending).doesNotStartWith("rejected_by_worker"));
        }
    }

    /** Too few to meet every kind of ending, but each is held to all that {@link #run} asserts. */
    @Test
    @DisabledIfSystemProperty(named = "seed", matches = ".+")
    void soDoThoseOfTheFirstSeeds() {
        long drafted = 0;
        long accepted = 0;
        for (long seed = 0; seed < FIRST_SEEDS; seed++) {
            try (Cluster cluster = run(seed)) {
                assertThat(cluster.calls.values())
                        .noneMatch(call -> call.outcome.cause().equals("rejected_by_worker"));
                for (SimWorker worker : cluster.workers) {
                    drafted += worker.engine.totals().draftedTokens();
                    accepted += worker.engine.totals().acceptedTokens();
                }
            } catch (AssertionError | RuntimeException | IOException e) {
                throw failure(seed, e);
            }
        }
        assertThat(accepted).isPositive().isLessThan(drafted);
    }

    private static AssertionError failure(long seed, Throwable cause) {
        return new AssertionError("seed " + seed + " failed; replay it with -Dtest=ChaosTest -Dseed=" + seed, cause);
    }

    @Test
    void aSeedReplaysExactly() {
        assertThat(story(run(11))).isEqualTo(story(run(11))).isNotEqualTo(story(run(12)));
    }

    private static List<Outcome> story(Cluster cluster) {
        return cluster.calls.values().stream().map(call -> call.outcome).toList();
    }

    private static Cluster run(long seed) {
        var cluster = new Cluster(seed, MAX_QUEUED);
        World world = cluster.world;
        WorkerSpec spec = randomSpec(world);
        spec.draftTokens = seed % 3 == 0 ? world.random.nextInt(1, 16) : 0;
        for (LoadReport.Role role : LoadReport.Role.values()) {
            IntStream.range(0, world.random.nextInt(1, 3)).forEach(_ -> cluster.add(role, spec));
        }
        cluster.faults.latency = Duration.ofMillis(world.chance(0.5) ? 1 : 40);
        cluster.faults.lateRead = world.chance(0.4) ? 0.03 : 0;
        cluster.faults.failedRead = world.chance(0.2) ? 0.02 : 0;
        cluster.faults.corruptRead = world.chance(0.3) ? 0.03 : 0;
        cluster.faults.stalledDisk = world.chance(0.3) ? 0.03 : 0;
        List<int[]> stems = List.of(cluster.prompt(60), cluster.prompt(60));
        Duration arrivals = world.chance(0.3) ? Duration.ofMillis(300) : STORM;
        IntStream.range(0, 16).forEach(_ -> world.after(world.upTo(arrivals), () -> arrive(cluster, stems)));
        IntStream.range(0, world.random.nextInt(8))
                .forEach(_ -> world.after(world.upTo(STORM), () -> strike(cluster, spec)));

        world.runFor(STORM);
        cluster.settle();

        cluster.faults.heal();
        world.runFor(STORM.multipliedBy(2));
        Call last = cluster.send(stems.getFirst(), 10);
        cluster.settle();
        assertThat(last.served()).as("service resumes: " + last.heard).isTrue();
        assertExplained(cluster);
        assertThat(cluster.disk.bytes()).isLessThanOrEqualTo(spec.diskBytes);
        return cluster;
    }

    /** Whatever happened, each timeline adds up, and a request that was not served has a cause. */
    private static void assertExplained(Cluster cluster) {
        assertThat(cluster.recorder.explain(Recorder.DEPTH).evidence()).isNotEmpty();
        cluster.calls.forEach((id, call) -> {
            assertThat(call.outcome.trace().steps().stream()
                            .mapToDouble(RequestTrace.Step::seconds)
                            .sum())
                    .isCloseTo(call.outcome.total().toNanos() / 1e9, within(1e-6));
            if (!(call.outcome.reason() instanceof EndReason.Finished)) {
                assertThat(cluster.recorder.explain(id).orElseThrow().cause()).isNotEqualTo(Diagnosis.HEALTHY);
            }
        });
    }

    private static WorkerSpec randomSpec(World world) {
        var spec = new WorkerSpec();
        spec.pages = world.random.nextInt(16, 48);
        spec.chunkTokens = world.random.nextInt(5, 50);
        spec.runningRequests = world.random.nextInt(1, 8);
        spec.queuedRequests = world.random.nextInt(0, 4);
        spec.localPrefillTokens = world.chance(0.7) ? 0 : 20;
        spec.prefillTokensPerSecond = world.random.nextInt(150, 1_000);
        if (world.chance(0.7)) {
            spec.hostPages = world.random.nextInt(2, 100);
            spec.writeBack = world.chance(0.5);
            spec.diskBytes = world.chance(0.5) ? world.random.nextLong(100_000, 500_000) : 0;
        }
        return spec;
    }

    private static void arrive(Cluster cluster, List<int[]> stems) {
        World world = cluster.world;
        boolean group = world.chance(0.2);
        List<int[]> prompts = Stream.generate(() -> prompt(cluster, stems))
                .limit(group ? world.random.nextInt(1, 4) : 1)
                .toList();
        int choicesPerPrompt = group ? world.random.nextInt(1, 4) : 1;
        Tenant tenant = TENANTS.get(world.random.nextInt(TENANTS.size()));
        Duration deadline =
                world.chance(0.25) ? world.upTo(Duration.ofSeconds(2)).plusMillis(1) : null;
        var context = new RequestContext(tenant, deadline, null, Duration.ZERO);
        Call call = cluster.send(cluster.dispatcher, prompts, choicesPerPrompt, world.random.nextInt(1, 40), context);
        if (group && world.chance(0.3)) {
            int choice = world.random.nextInt(call.request.choices());
            world.after(world.upTo(Duration.ofMillis(600)), () -> call.stop(choice));
        }
        if (world.chance(0.3)) {
            world.after(world.upTo(Duration.ofMillis(600)), call::hangUp);
        }
    }

    private static int[] prompt(Cluster cluster, List<int[]> stems) {
        World world = cluster.world;
        int[] stem = Arrays.copyOf(stems.get(world.random.nextInt(stems.size())), world.random.nextInt(61));
        return IntStream.concat(IntStream.of(stem), IntStream.of(cluster.prompt(world.random.nextInt(1, 28))))
                .toArray();
    }

    private static void strike(Cluster cluster, WorkerSpec spec) {
        World world = cluster.world;
        SimWorker worker = cluster.workers.get(world.random.nextInt(cluster.workers.size()));
        switch (world.random.nextInt(10)) {
            case 0 -> worker.host.pause(world.upTo(Duration.ofSeconds(5)));
            case 1 -> cluster.router.pause(world.upTo(Duration.ofSeconds(5)));
            case 2 -> cluster.network.cutOne(true);
            case 3 -> cluster.network.cutOne(false);
            case 4 -> {
                if (worker.engine.idle()) {
                    worker.damageCache(world);
                }
            }
            case 5 -> {
                boolean gently = world.chance(0.5);
                cluster.router.execute(() -> {
                    if (gently) {
                        cluster.directory.drain(worker.url);
                    } else {
                        cluster.directory.remove(worker.url);
                    }
                });
                world.after(
                        world.upTo(Duration.ofSeconds(3)),
                        () -> cluster.router.execute(
                                () -> cluster.directory.add(Cluster.listing(worker.url, worker.role))));
            }
            case 6 -> worker.damageHostCache(world);
            case 7 -> cluster.disk.damage(world);
            case 8 -> {
                Tier deepest = List.of(Tier.DEVICE, Tier.HOST, Tier.DISK).get(world.random.nextInt(3));
                cluster.router.execute(() -> {
                    var _ = cluster.directory.flush(deepest);
                });
            }
            default -> {
                if (worker.host.alive()) {
                    worker.host.kill();
                    world.after(world.upTo(Duration.ofSeconds(3)), () -> cluster.restart(worker, spec));
                }
            }
        }
    }
}
