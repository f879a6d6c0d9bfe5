package dev.headgate.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assumptions.assumeThat;

import dev.headgate.cli.Checkout.Run;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.MatchResult;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ServeTest {
    private static final String DECODE_STARTED = "\\[decode-0] pid=(\\d+) port=(\\d+) ";

    @AutoClose
    Checkout checkout;

    private int port;

    @BeforeEach
    void createCheckout(@TempDir Path folder) throws IOException {
        checkout = new Checkout(folder);
        port = Checkout.freePort();
    }

    private Run serveUntilReady(String flags) throws Exception {
        Run serve = checkout.run("serve --port " + port + flags);
        serve.await("Headgate is ready at http://127.0.0.1:" + port + "\n", 1);
        return serve;
    }

    @Test
    void startsEveryServiceAndDrainsTheRouterFirst() throws Exception {
        Run serve = serveUntilReady(" --decode-workers 2 --model private/model");
        for (String name : List.of("router", "prefill-0", "decode-0", "decode-1")) {
            serve.await("\\[" + name + "] pid=\\d+ port=\\d+ model=private/model option=\\*\n", 1);
        }
        List<ProcessHandle> children = serve.process().children().toList();
        assertThat(children)
                .hasSize(4)
                .allSatisfy(child ->
                        assertThat(child.info().commandLine().orElseThrow()).doesNotContain("private/model"));

        // As a terminal does with Ctrl-C, the children get the signal too.
        for (ProcessHandle child : children) {
            pressCtrlC(child);
        }
        serve.process().destroy();

        assertThat(serve.exitStatus()).isZero();
        assertThat(children).noneMatch(ProcessHandle::isAlive);
        assertThat(Files.readAllLines(checkout.workingDirectory.resolve("stopped")))
                .startsWith("router")
                .containsExactlyInAnyOrder("router", "prefill", "decode", "decode");
        assertThat(serve.lines().stream().skip(5))
                .as("what follows four start lines and the ready line")
                .containsExactly(
                        "[serve] stopping; requests under way have 30 s to finish, unless Ctrl-C ends them",
                        "[router] stopping");
    }

    @Test
    void aFolderWithoutNativeImagesIsRefused() throws Exception {
        checkout.environment.put("HEADGATE_NATIVE_DIR", "no-such-folder");
        Run serve = checkout.run("serve --port " + port);
        assertThat(serve.exitStatus()).isEqualTo(2);
        assertThat(serve.lines())
                .containsExactly("headgate: HEADGATE_NATIVE_DIR is no-such-folder, which holds no native service");
    }

    @Test
    void aSecondCtrlCEndsTheDrainAndStillStopsTheWorkersInOrder() throws Exception {
        assumeThat(new ProcessBuilder("sh", "-c", "kill -INT $$").start().waitFor())
                .as("a background job of a script inherits an ignored SIGINT")
                .isNotZero();
        Run serve = serveUntilReady(" --model busy --shutdown-grace 1h");

        pressCtrlC(serve.process().toHandle());
        serve.await("\\[router] draining\n", 1);
        assertThat(serve.process().children()).hasSize(3);
        pressCtrlC(serve.process().toHandle());

        assertThat(serve.exitStatus()).isZero();
        assertThat(Files.readAllLines(checkout.workingDirectory.resolve("stopped")))
                .containsExactlyInAnyOrder("prefill", "decode");
    }

    private static void pressCtrlC(ProcessHandle process) throws Exception {
        assertThat(new ProcessBuilder("sh", "-c", "kill -INT " + process.pid())
                        .start()
                        .waitFor())
                .isZero();
    }

    @Test
    void settingsBeyondAsciiReachTheChildrenInTheCLocale() throws Exception {
        Files.writeString(checkout.workingDirectory.resolve("a.yaml"), "model: modèle");
        checkout.environment.put("LC_ALL", "C");

        assertThat(serveUntilReady(" --config a.yaml").await("model=(\\S+) ", 3).group(1))
                .isEqualTo("modèle");
    }

    @Test
    void aWorkerThatDiesComesBackOnItsPort() throws Exception {
        Run serve = serveUntilReady("");
        MatchResult first = serve.await(DECODE_STARTED, 1);

        ProcessHandle.of(Long.parseLong(first.group(1))).orElseThrow().destroyForcibly();

        MatchResult second = serve.await(DECODE_STARTED, 2);
        assertThat(second.group(1)).isNotEqualTo(first.group(1));
        assertThat(second.group(2)).isEqualTo(first.group(2));
        assertThat(serve.lines()).contains("[serve] decode-0 was killed by signal 9; restarting it in 0.25 s");
    }

    @Test
    void childrenExitWhenServeIsKilled() throws Exception {
        Run serve = serveUntilReady("");
        Path stopped = Files.createFile(checkout.workingDirectory.resolve("stopped"));

        serve.process().destroyForcibly();

        // Orphans may linger as zombies, which look alive, so this goes by what they note on their way out.
        long deadline = System.nanoTime() + Checkout.PATIENCE.toNanos();
        while (Files.readAllLines(stopped).size() < 3 && System.nanoTime() - deadline < 0) {
            Thread.sleep(50);
        }
        assertThat(Files.readAllLines(stopped)).containsExactlyInAnyOrder("router", "prefill", "decode");
    }

    @Test
    void aRefusalThatEveryWorkerMakesIsShownOnce() throws Exception {
        Run serve = checkout.run("serve --model truncated --port " + port);

        assertThat(serve.exitStatus()).isEqualTo(2);
        assertThat(serve.lines())
                .filteredOn(line -> !line.startsWith("[router] pid="))
                .singleElement()
                .asString()
                .matches("headgate (prefill|decode): the checkpoint is truncated");
    }

    @Test
    void aCrashDuringStartUpStopsEverything() throws Exception {
        Run serve = checkout.run("serve --model crashing --port " + port);

        assertThat(serve.exitStatus()).isEqualTo(1);
        assertThat(serve.lines()).endsWith("headgate serve: decode-0 exited with status 7 during start-up");
        new ServerSocket(port, 1, InetAddress.getLoopbackAddress()).close();
    }

    @Test
    void aTakenPortIsNoticedBeforeAnythingStarts() throws Exception {
        try (var _ = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
            Run serve = checkout.run("serve --port " + port);

            assertThat(serve.exitStatus()).isEqualTo(2);
            assertThat(serve.lines()).singleElement().asString().startsWith("headgate serve: port " + port);
        }
    }

    @Test
    void aSingleServiceIsTheProcessThatTheUserStarted() throws Exception {
        Run decode = checkout.run("decode --port " + port);

        assertThat(decode.await("pid=(\\d+) .* option=\\*\n", 1).group(1))
                .isEqualTo(Long.toString(decode.process().pid()));
    }
}
