package dev.headgate.e2e.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Namespace;
import dev.headgate.e2e.harness.Poll;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Router, prefill and decode on three hosts, each pair with a link of its own. */
class CutLinkTest {
    private static final int PORT = 30000;
    private static final int PROMPT_TOKENS = 1500;

    @TempDir
    Path shm;

    @ParameterizedTest
    @ValueSource(strings = {"http2", "ucx"})
    void aLinkThatIsCutInMidTransferChangesNoToken(String transport) {
        try (var router = new Namespace("10.9.0.1", null);
                var prefill = new Namespace("10.9.0.2", router);
                var decode = new Namespace("10.9.0.3", router)) {
            router.link(prefill, "toprefill", "10.9.1");
            router.link(decode, "todecode", "10.9.2");
            prefill.link(decode, "kv", "10.9.3");
            String[] both = {"--kv-transport=" + transport, "--max-total-tokens=4096", "--threads=1", "--shm-dir=" + shm
            };
            Command lender = start(prefill, "prefill", both);
            Command borrower = start(decode, "decode", Namespace.joined(List.of(both), "--local-prefill-tokens=0"));
            Command front = start(router, "router", "--prefill=" + url(prefill), "--decode=" + url(decode));
            Poll.eventually(
                    () -> assertThat(front.output()).contains(url(prefill) + " is ready", url(decode) + " is ready"));
            Poll.eventually(() -> router.run(curl(router, "/health")));

            String body = Json.MAPPER
                    .valueToTree(Map.of(
                            "prompt",
                            Fixture.randomPrompt(1, PROMPT_TOKENS),
                            "max_tokens",
                            12,
                            "temperature",
                            0,
                            "ignore_eos",
                            true,
                            "logprobs",
                            3,
                            "return_token_ids",
                            true))
                    .toString();
            JsonNode expected = Json.parse(router.run(curl(router, "/v1/completions", "--json", body)))
                    .get("choices");
            long whole = metric(decode, "headgate_kv_read_bytes_total");
            assertThat(whole).isGreaterThan(PROMPT_TOKENS * Fixture.LLAMA.kvValuesPerToken() * 2 - 1);
            router.run(curl(router, "/flush_cache", "--request", "POST"));

            prefill.shell("tc qdisc add dev kv root tbf rate 2mbit burst 32k limit 1m");
            Command client = router.start(curl(router, "/v1/completions", "--json", body));
            Poll.eventually(() ->
                    assertThat(metric(decode, "headgate_kv_read_bytes_total")).isGreaterThan(whole));
            prefill.shell("ip link set kv down");

            assertThat(client.awaitExit()).as(front::output).isZero();
            assertThat(Json.parse(client.output()).get("choices")).isEqualTo(expected);
            assertThat(expected.get(0).get("token_ids")).hasSize(12);
            assertThat(metric(decode, "headgate_kv_read_bytes_total")).isLessThan(2 * whole);
            assertThat(metric(decode, "headgate_prefilled_tokens_total")).isGreaterThanOrEqualTo(PROMPT_TOKENS);
            Poll.eventually(() -> {
                assertThat(Json.parse(router.run(curl(router, "/status"))).findValuesAsText("kv_transport"))
                        .containsExactly(transport);
                assertThat(List.of(prefill, decode)).allMatch(host -> metric(host, "headgate_kv_pages_in_use") == 0);
            });
            assertThat(List.of(lender, borrower)).allMatch(Command::isAlive);
        }
    }

    private static Command start(Namespace host, String role, String... flags) {
        // The hosts share a kernel, and UCX would otherwise go around the link.
        return host.start(Namespace.joined(
                List.of(
                        "env",
                        "UCX_TLS=tcp",
                        "UCX_NET_DEVICES=kv",
                        Checkout.ROOT.resolve("headgate").toString(),
                        role,
                        "--model-path=" + Fixture.LLAMA.folder(),
                        "--host=" + host.address,
                        "--port=" + PORT,
                        "--cluster-secret=" + Cluster.SECRET),
                flags));
    }

    private static String url(Namespace host) {
        return "http://" + host.address + ":" + PORT;
    }

    private static String[] curl(Namespace host, String path, String... more) {
        return Namespace.joined(
                List.of("curl", "--silent", "--show-error", "--fail-with-body", "--noproxy", "*", url(host) + path),
                more);
    }

    private static long metric(Namespace host, String series) {
        return host.run(curl(host, "/metrics"))
                .lines()
                .filter(line -> line.startsWith(series + " "))
                .mapToLong(line -> (long) Double.parseDouble(line.substring(series.length())))
                .findFirst()
                .orElseThrow();
    }
}
