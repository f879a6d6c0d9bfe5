package dev.headgate.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.cli.Checkout.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** When a checkout makes its ahead-of-time caches. The archive's test shows that a JVM accepts such caches. */
class AotCacheTest {
    private static final String MAKING = "making the ahead-of-time caches";
    private static final String DECODE = "services/decode-svc/target/quarkus-app/";

    @AutoClose
    Checkout checkout;

    @BeforeEach
    void createCheckout(@TempDir Path folder) throws IOException {
        checkout = new Checkout(folder);
        checkout.environment.remove("HEADGATE_SKIP_BUILD");
        append("pom.xml", "");
        append("mvnw", "#!/bin/sh\n");
        Files.setPosixFilePermissions(checkout.place("mvnw"), PosixFilePermissions.fromString("rwx------"));
    }

    private void append(String file, String text) throws IOException {
        Files.writeString(checkout.place(file), text, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    /** The flag ends the command itself, and so shows that the script got that far. */
    private String serve() throws Exception {
        Run run = checkout.run("serve --no-such-flag");
        assertThat(run.exitStatus()).as("%s", run.lines()).isEqualTo(2);
        List<String> lines = run.lines();
        assertThat(lines.getLast()).startsWith("headgate serve: ");
        return String.join("\n", lines);
    }

    @Test
    void theyAreMadeOnceAndAgainAfterOtherFlagsOrABuild() throws Exception {
        append("scripts/lib/aot.sh", "train_caches() { :; }\n");
        assertThat(serve()).contains(MAKING);
        assertThat(serve()).doesNotContain(MAKING);

        append("cli/jvm/worker.args", "-Xss2m\n");
        assertThat(serve()).contains(MAKING);

        Files.delete(checkout.place(DECODE + "service.aot.stamp"));
        assertThat(serve()).contains(MAKING);
    }

    @Test
    void aFailureLeavesNoOldCacheAndIsNotRepeated() throws Exception {
        Files.writeString(checkout.place(DECODE + "quarkus-run.jar"), "no jar");
        append(DECODE + "service.aot", "of another JDK");

        assertThat(serve()).contains(MAKING, "starts without them");
        assertThat(checkout.place(DECODE + "service.aot")).doesNotExist();
        assertThat(serve()).doesNotContain(MAKING);
    }

    @ParameterizedTest
    @ValueSource(strings = {"HEADGATE_SKIP_BUILD", "HEADGATE_SKIP_AOT"})
    void aVariableSkipsThem(String variable) throws Exception {
        checkout.environment.put(variable, "1");

        assertThat(serve()).doesNotContain(MAKING);
    }
}
