package dev.headgate.e2e.release;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Checkout;
import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** What scripts/package has written. */
final class Archive {
    private Archive() {}

    /** Returns the release's folder, inside {@code parent}. */
    static Path unpackInto(Path parent) {
        String name = run(Checkout.ROOT.resolve("headgate").toString(), "--version")
                .strip()
                .replace(' ', '-');
        run(
                "tar",
                "-C",
                parent.toString(),
                "-xf",
                Checkout.ROOT.resolve("dist/" + name + ".tar.gz").toString());
        return parent.resolve(name);
    }

    /** A copy of the default model's cache, in a folder for {@code HF_HOME}. It is downloaded if need be. */
    static void copyModelInto(Path folder) throws IOException {
        Path home = Path.of(
                System.getenv().getOrDefault("HF_HOME", System.getProperty("user.home") + "/.cache/huggingface"));
        Path cached = home.resolve("hub/models--HuggingFaceTB--SmolLM2-135M-Instruct");
        if (!Files.isDirectory(cached)) {
            Stack.serve("HuggingFaceTB/SmolLM2-135M-Instruct").close();
        }
        run(
                "cp",
                "-R",
                cached.toString(),
                Files.createDirectories(folder.resolve("hub")).toString());
    }

    static String run(String... line) {
        try (Command command = Command.program(line)) {
            assertThat(command.awaitExit()).as(command::output).isZero();
            return command.output();
        }
    }
}
