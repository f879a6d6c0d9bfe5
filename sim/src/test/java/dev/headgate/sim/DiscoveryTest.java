package dev.headgate.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.router.workers.Discovery;
import java.net.InetAddress;
import java.net.URI;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** Workers that come and go behind a DNS name. */
class DiscoveryTest {
    private static final Duration LOOKUPS = Duration.ofSeconds(5);

    private final Cluster cluster = new Cluster(1, 64);
    private final Map<String, List<String>> dns = new HashMap<>();
    private final Discovery discovery = new Discovery(
            cluster.directory,
            cluster.router,
            name -> dns.containsKey(name)
                    ? CompletableFuture.completedFuture(
                            dns.get(name).stream().map(InetAddress::ofLiteral).toList())
                    : CompletableFuture.failedFuture(new UnknownHostException(name)));

    private SimWorker start(String address) {
        return cluster.start(URI.create("http://" + address + ":1"), LoadReport.Role.DECODE, new WorkerSpec());
    }

    private void follow(String host) {
        discovery.follow(Cluster.listing(URI.create("http://" + host + ":1"), LoadReport.Role.DECODE));
    }

    private void assertFleet(Duration after, String... expected) {
        cluster.world.runFor(after);
        assertThat(cluster.dispatcher.fleet().snapshot())
                .map(worker -> worker.url().getHost() + " " + worker.state())
                .containsExactly(expected);
    }

    @Test
    void anAddressThatLeavesFinishesItsRequestsFirst() {
        start("10.0.0.1").slowdown = 10;
        start("10.0.0.2");
        follow("decode");
        assertFleet(LOOKUPS);
        dns.put("decode", List.of("10.0.0.1"));
        assertFleet(LOOKUPS, "10.0.0.1 READY");

        Call call = cluster.send(cluster.prompt(10), 100);
        dns.put("decode", List.of("10.0.0.2"));
        assertFleet(LOOKUPS, "10.0.0.1 DRAINING", "10.0.0.2 READY");
        cluster.settle();

        assertThat(call.served()).isTrue();
        assertThat(cluster.workers.getLast().engine.totals().prefilledTokens()).isZero();
        assertFleet(LOOKUPS, "10.0.0.2 READY");
    }

    @Test
    void whileDnsFailsTheWorkersThatAnswerAreKept() {
        start("10.0.0.1");
        SimWorker dying = start("10.0.0.2");
        dns.put("decode", List.of("10.0.0.1", "10.0.0.2"));
        follow("decode");
        assertFleet(LOOKUPS, "10.0.0.1 READY", "10.0.0.2 READY");

        dns.clear();
        dying.host.kill();
        assertFleet(LOOKUPS.multipliedBy(2), "10.0.0.1 READY");
    }

    @Test
    void aHostWithBothKindsOfAddressIsOneWorker() {
        start("10.0.0.1");
        start("[fd00:0:0:0:0:0:0:2]");
        dns.put("both", List.of("fd00::1", "10.0.0.1"));
        dns.put("six", List.of("fd00::2"));
        follow("both");
        follow("six");

        assertFleet(LOOKUPS, "10.0.0.1 READY", "[fd00:0:0:0:0:0:0:2] READY");
    }

    @Test
    void aNameDoesNotUndoTheOperatorsChoices() {
        start("10.0.0.1");
        SimWorker drained = start("10.0.0.2");
        dns.put("decode", List.of("10.0.0.1", "10.0.0.2"));
        follow("10.0.0.1");
        follow("decode");
        cluster.world.runFor(LOOKUPS);

        cluster.directory.drain(drained.url);
        dns.put("decode", List.of("10.0.0.2"));
        assertFleet(LOOKUPS, "10.0.0.1 READY", "10.0.0.2 DRAINING");
    }

    @Test
    void aRemovedWorkerStaysRemovedThroughAFailureOfDns() {
        SimWorker removed = start("10.0.0.1");
        dns.put("decode", List.of("10.0.0.1"));
        follow("decode");
        cluster.world.runFor(LOOKUPS);
        cluster.directory.remove(removed.url);

        dns.clear();
        assertFleet(LOOKUPS);
        dns.put("decode", List.of("10.0.0.1"));
        assertFleet(LOOKUPS);
    }

    @Test
    void anAddressMayPassToTheOtherRoleBeforeItsOldNameDropsIt() {
        start("10.0.0.1");
        dns.put("prefill", List.of("10.0.0.1"));
        discovery.follow(Cluster.listing(URI.create("http://prefill:1"), LoadReport.Role.PREFILL));
        follow("decode");
        assertFleet(LOOKUPS, "10.0.0.1 DOWN");

        dns.put("decode", List.of("10.0.0.1"));
        assertFleet(LOOKUPS, "10.0.0.1 READY");
        dns.put("prefill", List.of());
        assertFleet(LOOKUPS, "10.0.0.1 READY");
    }
}
