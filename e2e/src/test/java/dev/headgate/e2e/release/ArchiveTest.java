package dev.headgate.e2e.release;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Namespace;
import dev.headgate.e2e.harness.Poll;
import dev.headgate.e2e.harness.Request;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ArchiveTest {
    private static final String NOBODY = "65534";

    @Test
    void servesTheRealModelAsAnotherUserWithNoJavaInstalled(@TempDir Path folder) throws IOException {
        Path release = Archive.unpackInto(Files.createDirectory(folder.resolve("a folder")));
        Path home = folder.resolve("home");
        Archive.copyModelInto(home.resolve(".cache/huggingface"));
        Path bin = Files.createDirectory(folder.resolve("bin"));
        for (String program : List.of("bash", "dirname", "readlink", "grep")) {
            Files.createSymbolicLink(
                    bin.resolve(program),
                    Path.of(Archive.run("sh", "-c", "command -v " + program).strip()));
        }
        Files.createSymbolicLink(bin.resolve("headgate"), release.resolve("bin/headgate"));
        List<String> user = new ArrayList<>();
        if (Archive.run("id", "-u").strip().equals("0")) {
            Archive.run("chmod", "a+rx", folder.toString());
            Archive.run("chown", "-R", NOBODY, home.toString());
            user.addAll(List.of("setpriv", "--reuid=" + NOBODY, "--regid=" + NOBODY, "--clear-groups"));
        }
        user.addAll(List.of("env", "-i", "--chdir=" + home, "PATH=" + bin, "HOME=" + home, "HF_HUB_OFFLINE=1"));
        Endpoint router = Endpoint.free();

        assertThat(Archive.run(Namespace.joined(user, "headgate", "plan", "--device=cpu")))
                .contains("llama");
        // Machine code in a cache would be that of the processor that built it.
        assertThat(Archive.run(Namespace.joined(
                        user, "HEADGATE_JAVA_OPTS=-Xlog:aot+codecache*=debug", "headgate", "router", "--version")))
                .doesNotContainPattern("Loaded [1-9]\\d* AOT code");
        // With AOTMode=on, a cache that cannot be used is an error, and not just a slow start.
        try (Command serve = Command.program(Namespace.joined(
                user,
                "HEADGATE_JAVA_OPTS=-XX:AOTMode=on",
                "headgate",
                "serve",
                router.portFlag(),
                "--max-total-tokens=4096",
                "--local-prefill-tokens=0"))) {
            Poll.eventually(Stack.START_LIMIT, () -> {
                if (serve.isAlive()) {
                    assertThat(serve.output()).contains("Headgate is ready");
                }
            });
            assertThat(serve.output()).contains("Headgate is ready");
            Request question = Request.chat(
                            List.of(Map.of("role", "user", "content", "What is the capital of France?")))
                    .with("temperature", 0);

            assertThat(router.complete(question).output().text()).contains("Paris");
            router.assertHandedOver("shm");
            assertThat(router.status().workers())
                    .allMatch(worker -> worker.kernels().matches("avx.*|neon"));
            assertThat(serve.children()).hasSize(3).allSatisfy(child -> {
                assertThat(child.info().commandLine().orElseThrow())
                        .contains(release + "/runtime/bin/java", "-XX:AOTCache=");
                assertThat(child.info().user().orElseThrow()).isNotEqualTo("root");
            });
            assertThat(router.get("/").body()).contains("<title>");
            assertThat(router.get("/status").json().findValuesAsText("version"))
                    .containsOnly(release.getFileName().toString().replace("headgate-", ""));
            serve.terminate();
            assertThat(serve.awaitExit()).isZero();
            assertThat(serve.output()).doesNotContain("ERROR", "[error]", "[warning]", "Exception");
        }
    }
}
