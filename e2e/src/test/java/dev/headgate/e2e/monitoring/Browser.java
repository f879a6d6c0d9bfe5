package dev.headgate.e2e.monitoring;

import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Checkout;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;

/** Headless Chromium, which reaches nothing but loopback. */
final class Browser implements AutoCloseable {
    private static final Path PICTURES = Checkout.ROOT.resolve("e2e/target/console");

    final ChromeDriver driver;

    Browser() {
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
        driver = new ChromeDriver(
                new ChromeDriverService.Builder()
                        .usingDriverExecutable(onPath("chromedriver"))
                        .build(),
                options);
    }

    private static File onPath(String program) {
        return Stream.of(System.getenv("PATH").split(File.pathSeparator))
                .map(folder -> new File(folder, program))
                .filter(File::canExecute)
                .findFirst()
                .orElseThrow(() -> new AssertionError(program + " is not on the PATH"));
    }

    /** In one step, since the page replaces what changes. */
    String text(String selector) {
        return (String) driver.executeScript(
                "const node = document.querySelector(arguments[0]); return node?.checkVisibility() ? node.innerText : '';",
                selector);
    }

    void awaitText(String selector, String... parts) {
        eventually(() -> assertThat(text(selector))
                .as(() -> selector + " beside: " + text("#diagnosis"))
                .contains(parts));
    }

    void type(String id, String text) {
        driver.findElement(By.id(id)).sendKeys(text, Keys.ENTER);
    }

    void click(String selector) {
        driver.findElement(By.cssSelector(selector)).click();
    }

    int count(String selector) {
        return driver.findElements(By.cssSelector(selector)).size();
    }

    Object evaluate(String expression) {
        return driver.executeScript("return " + expression);
    }

    void resize(int width, int height) {
        driver.executeCdpCommand(
                "Emulation.setDeviceMetricsOverride",
                Map.of("width", width, "height", height, "deviceScaleFactor", 1, "mobile", false));
        eventually(() -> assertThat(evaluate("innerWidth")).isEqualTo((long) width));
    }

    /** At the width of a phone, and of a desktop. */
    void pictures(String name) {
        for (int width : List.of(390, 1280)) {
            resize(width, width == 390 ? 2900 : 1500);
            driver.executeAsyncScript("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))");
            try {
                Files.write(
                        Files.createDirectories(PICTURES).resolve(name + "-" + width + ".png"),
                        driver.getScreenshotAs(OutputType.BYTES));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    @Override
    public void close() {
        driver.quit();
    }
}
