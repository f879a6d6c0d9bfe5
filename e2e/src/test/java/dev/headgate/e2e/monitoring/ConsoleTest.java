package dev.headgate.e2e.monitoring;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Cluster;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Request;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.TempDir;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.interactions.Actions;
import org.openqa.selenium.logging.LogEntry;
import org.openqa.selenium.logging.LogType;

/** The console behind a proxy with a path prefix, from the cluster's start through calm and overload to its end. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class ConsoleTest {
    private static final String KEY = "admin-key";
    private static final String MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";

    @TempDir
    private static Path folder;

    @AutoClose
    private static Cluster cluster;

    @AutoClose
    private static PrefixProxy proxy;

    @AutoClose
    private static Browser page;

    private static final Endpoint PREFILL = Endpoint.free();
    private static final Endpoint DECODE = Endpoint.free();
    private static Cluster.Service service;
    private static Endpoint router;
    private static long unusedSeed;

    @BeforeAll
    static void start() throws IOException {
        cluster = new Cluster(folder);
        service = cluster.start(
                "router",
                "--prefill=" + PREFILL.url(),
                "--decode=" + DECODE.url(),
                "--admin-key=" + KEY,
                "--ttft-deadline=15s",
                "--served-model-name=" + MARKUP);
        router = service.endpoint().withKey(KEY);
        proxy = new PrefixProxy(router.url());
        page = new Browser();
        eventually(() -> assertThatCode(() -> router.get("/health")).doesNotThrowAnyException());
    }

    private static Request fresh(int tokens) {
        return Request.completion(randomPrompt(unusedSeed++, tokens)).exactly(16);
    }

    private static String message() {
        return (String) page.evaluate("document.getElementById('message').value");
    }

    @Test
    @Order(1)
    void asksForTheKeyAndShowsTheStart() {
        page.driver.get(proxy.url());
        page.awaitText("#login", "needs its admin key");
        page.type("key", "wrong");
        page.awaitText("#login-problem", "not one of this server's");
        assertThat(page.text("main")).isEmpty();

        page.type("key", KEY);
        page.awaitText(
                "#diagnosis.busy", "Starting", "prefill worker " + PREFILL.url(), "decode worker " + DECODE.url());
        page.pictures("starting");
        Map.of("prefill", PREFILL, "decode", DECODE)
                .forEach((role, address) ->
                        cluster.start(role, address.portFlag(), "--max-total-tokens=16384", "--hicache-size=1"));

        page.awaitText("#diagnosis.good", "Healthy");
        page.awaitText("#workers", "prefill", "decode", "ready");
        page.awaitText("#tiers", "device", "host");
        page.driver.manage().logs().get(LogType.BROWSER);
    }

    @Test
    @Order(2)
    void showsTextAsTextAndEachRequestsTimeline() {
        page.type("message", MARKUP);
        page.awaitText("#transcript", MARKUP, "timeline");
        assertThat(page.text("#model")).isEqualTo(MARKUP);
        assertThat(page.text("#transcript .assistant")).isNotEmpty();
        assertThat(page.count("#transcript img, #transcript b, #model *")).isZero();
        assertThat(message()).isEmpty();
        page.click("#transcript button");
        page.awaitText("dialog", "The request was served", "Transfer", "Decode");
        page.pictures("request");
        page.click("dialog form button");
    }

    @Test
    @Order(3)
    void theFocusStaysInTheListWhileRequestsEnd() {
        page.awaitText("#requests", "Served");
        String focused = (String)
                page.evaluate("(link => (link.focus(), link.innerText))(document.querySelector('#requests button'))");
        String last = "";
        for (int request = 0; request < 30; request++) {
            last = router.send(fresh(50)).response().requestId();
        }

        page.awaitText("#requests", last.substring(0, 8));
        assertThat(page.evaluate("document.activeElement.innerText")).isEqualTo(focused);
        new Actions(page.driver).sendKeys(Keys.ENTER).perform();
        page.awaitText("dialog", focused);
        page.click("dialog form button");
    }

    @Test
    @Order(4)
    void showsPercentilesAndTheRateAlsoOnAPhone() {
        eventually(() -> assertThat(page.text("#figures"))
                .containsPattern("(?s)First token.*p95 [\\d.]+ m?s.*Between tokens.*p99 [\\d.]+ m?s.*Tokens a second"));
        for (String line : List.of("#first-token-chart .p50", "#inter-token-chart .p99", "#rate-chart .served")) {
            assertThat(page.count(line + "[d^=M]")).as(line).isOne();
        }
        page.pictures("calm");

        page.resize(390, 844);
        eventually(() -> assertThat(page.evaluate(
                        "[...document.querySelectorAll('svg text')].map(label => label.getBoundingClientRect())"
                                + ".every(box => box.height >= 12 && box.left >= 0 && box.right <= innerWidth)"))
                .isEqualTo(true));
        assertThat(
                        page.evaluate(
                                "[...document.querySelectorAll('#requests .ending')].every(cell => cell.getBoundingClientRect().right <= innerWidth)"))
                .isEqualTo(true);
        assertThat(page.evaluate("document.documentElement.scrollWidth <= innerWidth"))
                .isEqualTo(true);
        page.resize(1280, 1500);
    }

    /** Returns once a reply has begun, which the proxy then holds. */
    private static void beginReply(Runnable send) {
        page.click("#clear");
        proxy.hold = new CompletableFuture<>();
        send.run();
        eventually(() -> assertThat(page.text("#transcript .assistant")).isNotEmpty());
    }

    @Test
    @Order(5)
    void onlyStopEndsAReplyAndAnUnfinishedOneIsMarked() {
        beginReply(() -> {
            page.driver.findElement(By.id("message")).sendKeys("Hello");
            new Actions(page.driver)
                    .doubleClick(page.driver.findElement(By.id("send")))
                    .perform();
        });
        page.type("message", "Next");
        proxy.hold.complete(true);
        page.awaitText("#transcript", "timeline");
        assertThat(page.text("#transcript")).doesNotContain("Stopped", "connection", "Next");
        assertThat(page.count("#transcript .user")).isOne();
        assertThat(message()).isEqualTo("Next");

        beginReply(() -> page.type("message", ""));
        page.click("#stop");
        page.awaitText("#transcript .note", "Stopped.");
        proxy.hold.complete(false);

        beginReply(() -> page.type("message", "Again"));
        proxy.hold.complete(false);
        page.awaitText("#transcript .note", "Cut off. The connection closed.");
        proxy.hold = null;
    }

    @Test
    @Order(6)
    void aCancelledRequestIsNotRed() {
        try (Call call = router.send(fresh(10).exactly(15_000).streamed(true))) {
            eventually(() -> assertThat(call.events()).isNotEmpty());
        }

        page.awaitText("#requests .plain", "Cancelled by its client");
    }

    @Test
    @Order(7)
    void namesAnOverloadAndLabelsTheClientsDeadline() {
        Endpoint hurried = router.withHeader("x-ttft-deadline-ms", "8000");
        List<Call> calls = new CopyOnWriteArrayList<>();
        try (ScheduledExecutorService clients = Executors.newSingleThreadScheduledExecutor()) {
            var _ = clients.scheduleWithFixedDelay(
                    () -> calls.add(hurried.send(fresh(3_000))), 0, 30, TimeUnit.MILLISECONDS);
            page.awaitText(
                    "#diagnosis.bad",
                    "Overloaded: too many prompts",
                    "will not help",
                    "server's deadline is 15.0 s, but the client asked for 8.0 s");
            page.awaitText("#pipeline .bad", "Queued");
            page.awaitText("#requests", "overloaded");
            page.awaitText("#asked", "clients asked for");
            assertThat(page.text("#figures")).contains("server's deadline is 15.0 s");
            assertThat(page.count("#chart rect.refused")).isPositive();
            assertThat(page.driver.getTitle()).startsWith("Overloaded");
            page.pictures("overload");
        } finally {
            calls.forEach(Call::hangUp);
        }

        page.awaitText("#diagnosis.past", "prefill_backlog", "Recovered");
        assertThat(page.driver.manage().logs().get(LogType.BROWSER))
                .map(LogEntry::getMessage)
                .isEmpty();
        assertThat((List<?>) page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)"))
                .allMatch(url -> url.toString().startsWith(proxy.url()));
    }

    @Test
    @Order(8)
    void aRefusedMessageStaysInTheBox() {
        cluster.services().stream()
                .filter(worker -> worker.role().equals("decode"))
                .forEach(worker -> worker.command().kill());
        page.awaitText("#diagnosis.bad", "Not serving: a worker is down");

        page.type("message", "Still there?");
        page.awaitText("#transcript .error", "Not sent. No decode worker is ready.");
        assertThat(message()).isEqualTo("Still there?");
        page.pictures("down");
    }

    @Test
    @Order(9)
    void theOfflineNoticeShowsWhereverThePageIsAndClears() {
        page.resize(390, 600);
        page.evaluate("scrollTo(0, document.body.scrollHeight)");
        proxy.badGateway = true;
        page.awaitText("#connection", "does not answer");
        assertThat(page.evaluate("scrollY > 600 && document.elementFromPoint(195, 15).id"))
                .isEqualTo("connection");
        assertThat(page.driver.getTitle()).startsWith("Offline");

        proxy.badGateway = false;
        eventually(() -> assertThat(page.text("#connection")).isEmpty());
        assertThat(page.driver.getTitle()).doesNotContain("Offline");

        service.command().kill();
        page.awaitText("#connection", "does not answer");
        page.click("#clear");
        page.type("message", "");
        page.awaitText("#transcript .error", "Not sent. The router does not answer.");
        assertThat(page.text("body")).doesNotContain("fetch");
        page.pictures("offline");
    }
}
