package dev.headgate.e2e.harness;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Services of the tiny Llama that are started one by one, as on separate hosts. Nothing restarts them. */
public final class Cluster implements AutoCloseable {
    public static final String SECRET = "secret-of-the-cluster";

    private final Path shmFolder;
    private final List<Service> services = new ArrayList<>();

    public record Service(String role, Endpoint endpoint, Command command) {
        public Service awaitReady() {
            Poll.eventually(() -> {
                if (!command.isAlive()) {
                    throw new IllegalStateException(role + " exited, after this output:\n" + command.output());
                }
                assertThat(endpoint.isHealthy()).as(command::output).isTrue();
            });
            return this;
        }

        /** Names this worker to a router. */
        public String flag() {
            return "--" + role + "=" + endpoint.url();
        }
    }

    public Cluster(Path shmFolder) {
        this.shmFolder = shmFolder;
    }

    /**
     * Returns at once.
     *
     * @param flags as {@code --name=value}; they replace the defaults
     */
    public Service start(String role, String... flags) {
        return start(Map.of(), role, flags);
    }

    public Service start(Map<String, String> variables, String role, String... flags) {
        Endpoint endpoint = Endpoint.free();
        List<String> defaults = new ArrayList<>(
                List.of("--model-path=" + Fixture.LLAMA.folder(), endpoint.portFlag(), "--cluster-secret=" + SECRET));
        if (!role.equals("router")) {
            defaults.addAll(List.of("--shm-dir=" + shmFolder, "--max-total-tokens=4096", "--threads=1"));
        }
        if (role.equals("decode")) {
            defaults.add("--local-prefill-tokens=0");
        }
        Map<String, String> byName = new LinkedHashMap<>();
        Stream.concat(defaults.stream(), Stream.of(flags)).forEach(flag -> byName.put(flag.split("=", 2)[0], flag));
        services.add(new Service(role, endpoint, Command.start(role, List.copyOf(byName.values()), variables)));
        return services.getLast();
    }

    public List<Service> services() {
        return List.copyOf(services);
    }

    @Override
    public void close() {
        services.forEach(service -> service.command().close());
    }
}
