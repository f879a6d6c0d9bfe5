package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Wire.json;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.e2e.harness.Command;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Response;
import java.util.ArrayList;
import java.util.List;

/** A router that has been started in front of other engines, and is ready. */
public record Router(Command command, Endpoint endpoint) implements AutoCloseable {
    public static Router headgate(List<String> flags) {
        Endpoint endpoint = Endpoint.free();
        List<String> arguments = new ArrayList<>(List.of(endpoint.portFlag()));
        arguments.addAll(flags);
        return new Router(Command.start("router", arguments), endpoint).await("/health");
    }

    public static Router headgate(Fleet fleet) {
        return headgate(fleet.flags());
    }

    public static Router smg(List<String> flags) {
        return startSmg(flags).await("/readiness");
    }

    public static Router smg(Fleet fleet) {
        if (fleet.kind() != Fleet.Kind.VLLM_PD) {
            return smg(fleet.flags());
        }
        // Its command line cannot name the connector, without which it asks for no transfer.
        Router router = startSmg(List.of("--pd-disaggregation")).await("/liveness");
        router.addNixlWorker(fleet.engines().getFirst(), "prefill");
        router.addNixlWorker(fleet.engines().getLast(), "decode");
        return router.await("/readiness");
    }

    private static Router startSmg(List<String> flags) {
        Endpoint endpoint = Endpoint.free();
        // Without the hosts it listens on every address, and without the last flag it asks the hub for a tokenizer.
        List<String> line = new ArrayList<>(List.of(RealEngine.tool("smg/bin/python"), "-m", "smg", "launch"));
        line.addAll(List.of("--host=127.0.0.1", endpoint.portFlag(), "--prometheus-host=127.0.0.1"));
        line.addAll(List.of("--prometheus-port=" + Endpoint.free().url().getPort(), "--disable-tokenizer-autoload"));
        line.addAll(flags);
        return new Router(Command.program(line.toArray(String[]::new)), endpoint);
    }

    private void addNixlWorker(FakeEngine<?> engine, String role) {
        String worker = json("{url:%s, worker_type:%s, kv_connector:'NixlConnector'}", engine.url(), role)
                .toString();
        Response response = endpoint.post("/workers", worker).response();
        assertThat(response.status()).as(response::body).isEqualTo(202);
    }

    private Router await(String path) {
        try {
            RealEngine.awaitReady(command, endpoint, path);
            return this;
        } catch (AssertionError | IllegalStateException e) {
            close();
            throw e;
        }
    }

    @Override
    public void close() {
        command.close();
    }
}
