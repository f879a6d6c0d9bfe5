package dev.headgate.e2e.monitoring;

import static dev.headgate.e2e.harness.Fixture.randomPrompt;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Fixture;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Stack;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.logging.LogEntry;
import org.openqa.selenium.logging.LogType;

/** The console in headless Chromium, through calm, overload and recovery. */
class ConsoleTest {
    private static final String KEY = "admin-key";
    private static final String MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";
    private static final Path PICTURES = Checkout.ROOT.resolve("e2e/target/console");

    @AutoClose
    private final Stack stack = Stack.serve(
            Fixture.LLAMA.folder(),
            "--admin-key=" + KEY,
            "--threads=1",
            "--max-total-tokens=16384",
            "--hicache-size=1",
            "--ttft-deadline=15s",
            "--served-model-name=" + MARKUP);

    @AutoClose("quit")
    private ChromeDriver browser;

    private long unusedSeed;

    private static File onPath(String program) {
        return Stream.of(System.getenv("PATH").split(File.pathSeparator))
                .map(folder -> new File(folder, program))
                .filter(File::canExecute)
                .findFirst()
                .orElseThrow(() -> new AssertionError(program + " is not on the PATH"));
    }

    @BeforeEach
    void openBrowser() {
        var options = new ChromeOptions()
                .setBinary(onPath("chromium"))
                .addArguments(
                        "--headless",
                        "--disable-gpu",
                        "--disable-quic",
                        "--disable-dev-shm-usage",
                        "--disable-background-networking",
                        "--disable-component-update",
                        "--disable-sync",
                        "--no-first-run",
                        "--no-proxy-server",
                        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                        "--window-size=1280,1240");
        if (System.getProperty("user.name").equals("root")) {
            options.addArguments("--no-sandbox");
        }
        browser = new ChromeDriver(
                new ChromeDriverService.Builder()
                        .usingDriverExecutable(onPath("chromedriver"))
                        .build(),
                options);
    }

    /** In one step, since the page replaces what changes. */
    private String text(String selector) {
        return (String) browser.executeScript(
                "const node = document.querySelector(arguments[0]); return node?.checkVisibility() ? node.innerText : '';",
                selector);
    }

    private void awaitText(String selector, String... parts) {
        eventually(() -> assertThat(text(selector)).contains(parts));
    }

    private void type(String id, String text) {
        browser.findElement(By.id(id)).sendKeys(text, Keys.ENTER);
    }

    private void picture(String name) throws IOException {
        Files.write(
                Files.createDirectories(PICTURES).resolve(name + ".png"), browser.getScreenshotAs(OutputType.BYTES));
    }

    private Request fresh(int tokens) {
        return Request.completion(randomPrompt(unusedSeed++, tokens)).exactly(16);
    }

    @Test
    void asksForTheKeyShowsTextAsTextAndNamesTheCause() throws IOException {
        browser.get(stack.router().url() + "/");
        awaitText("#login", "needs its admin key");
        type("key", "wrong");
        awaitText("#login-problem", "not one of this server's");
        assertThat(text("main")).isEmpty();
        type("key", KEY);
        awaitText("#diagnosis", "healthy");
        awaitText("#workers", "prefill", "decode", "ready");
        awaitText("#tiers", "device", "host");
        browser.manage().logs().get(LogType.BROWSER);

        type("message", MARKUP);
        awaitText("#transcript", MARKUP, "timeline");
        assertThat(text("#model")).isEqualTo(MARKUP);
        assertThat(text("#transcript .assistant")).isNotEmpty();
        assertThat(browser.findElements(By.cssSelector("#transcript img, #transcript b, #model *")))
                .isEmpty();
        browser.findElement(By.cssSelector("#transcript button")).click();
        awaitText("dialog", "The request was served", "Transfer", "Decode");
        picture("request");
        browser.findElement(By.cssSelector("dialog form button")).click();
        awaitText("#requests", "healthy");
        picture("calm");

        List<Call> burst = Stream.generate(() -> stack.router().send(fresh(3_000)))
                .limit(100)
                .toList();
        awaitText("#diagnosis.bad", "prefill_backlog", "will not help");
        assertThat(text("#diagnosis")).containsPattern("reached [\\d.]+ s of work");
        awaitText("#pipeline .bad", "Queued");
        awaitText("#requests", "overloaded");
        assertThat(browser.findElements(By.cssSelector("#chart rect.refused"))).isNotEmpty();
        picture("overload");

        burst.forEach(Call::hangUp);
        awaitText("#diagnosis.past", "prefill_backlog", "Recovered");
        picture("recovered");
        assertThat(browser.manage().logs().get(LogType.BROWSER))
                .map(LogEntry::getMessage)
                .isEmpty();
        assertThat((List<?>) browser.executeScript(
                        "return performance.getEntriesByType('resource').map(entry => entry.name);"))
                .allMatch(url -> url.toString().startsWith(stack.router().url().toString()));

        stack.command().kill();
        awaitText("#connection", "does not answer");
    }
}
