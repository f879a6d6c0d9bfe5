package dev.headgate.e2e.harness;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A run of {@code ./headgate serve} on a free port, with a shared-memory folder of its own. */
public final class Stack implements AutoCloseable {
    /** Long enough for a download. */
    public static final Duration START_LIMIT = Duration.ofMinutes(15);

    private final Endpoint router;
    private final Path shmFolder;
    private final Command serve;

    private Stack(String model, Map<String, String> variables, List<String> overrides) {
        try {
            shmFolder = Files.createTempDirectory("headgate-shm-");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        Endpoint address = Endpoint.free();
        Stream<String> defaults = Stream.of(
                "--model-path=" + model,
                address.portFlag(),
                "--shm-dir=" + shmFolder,
                "--max-total-tokens=4096",
                // Local prefill gives the same tokens as a hand-over, and so would hide a broken one.
                "--local-prefill-tokens=0");
        Map<String, String> flags = new LinkedHashMap<>();
        Stream.concat(defaults, overrides.stream()).forEach(flag -> flags.put(flag.split("=", 2)[0], flag));
        String adminKey = flags.get("--admin-key");
        router = adminKey == null ? address : address.withKey(adminKey.split("=", 2)[1]);
        serve = Command.start("serve", new ArrayList<>(flags.values()), variables);
    }

    /**
     * Returns a stack that is ready.
     *
     * @param model a folder or a hub id
     * @param flags as {@code --name=value}; they replace the defaults above
     */
    public static Stack serve(Object model, String... flags) {
        return serveWith(Map.of(), model, flags);
    }

    /** The same, with more variables in the environment. */
    public static Stack serveWith(Map<String, String> variables, Object model, String... flags) {
        var stack = new Stack(model.toString(), variables, List.of(flags));
        try {
            Poll.eventually(START_LIMIT, () -> {
                if (!stack.serve.isAlive()) {
                    throw new IllegalStateException("serve exited, after this output:\n" + stack.serve.output());
                }
                assertThat(stack.serve.output()).contains("Headgate is ready at " + stack.router.url());
            });
            assertThat(stack.router.isHealthy()).isTrue();
            return stack;
        } catch (RuntimeException | AssertionError e) {
            stack.close();
            throw e;
        }
    }

    /** Like {@link #serve}, but returns at once. */
    public static Stack launch(Object model, String... flags) {
        return new Stack(model.toString(), Map.of(), List.of(flags));
    }

    public Command command() {
        return serve;
    }

    /** With the admin key, if there is one. */
    public Endpoint router() {
        return router;
    }

    public Status status() {
        return router.status();
    }

    public Endpoint prefill() {
        return status().prefill().endpoint();
    }

    public Endpoint decode() {
        return status().decode().endpoint();
    }

    /** The process of one of this stack's workers. */
    public ProcessHandle process(Status.Worker worker) {
        return serve.children().stream()
                .filter(child -> child.pid() == worker.pid())
                .findFirst()
                .orElseThrow(() -> new AssertionError("serve has no child " + worker.pid()));
    }

    public ProcessHandle routerProcess() {
        return serve.children().stream()
                .filter(child -> child.info().commandLine().orElse("").contains("router-svc"))
                .findFirst()
                .orElseThrow();
    }

    public Path shmFolder() {
        return shmFolder;
    }

    public List<Path> shmFiles() {
        return Stream.of(shmFolder.toFile().listFiles()).map(File::toPath).toList();
    }

    /** Waits until every worker is ready and holds nothing, by its own account and by the router's. */
    public void assertBecomesIdle() {
        Poll.eventually(() -> {
            Status status = status();
            assertThat(status.queuedRequests()).as("queued requests").isZero();
            assertThat(status.runningRequests()).as("running requests").isZero();
            assertThat(status.workers()).isNotEmpty().allSatisfy(worker -> {
                assertThat(worker.state()).isEqualTo("ready");
                assertThat(List.of(worker.runningRequests(), worker.waitingRequests(), worker.kvPagesInUse()))
                        .containsOnly(0);
                worker.endpoint().assertEmpty();
            });
        });
    }

    public void assertHandedOver(String transport) {
        router.assertHandedOver(transport);
    }

    @Override
    public void close() {
        serve.close();
        try {
            for (Path file : shmFiles()) {
                Files.deleteIfExists(file);
            }
            Files.delete(shmFolder);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
