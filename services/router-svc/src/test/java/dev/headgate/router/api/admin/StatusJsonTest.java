package dev.headgate.router.api.admin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.net.Cancellable;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Wire;
import dev.headgate.router.api.TestRouter.SilentWire;
import dev.headgate.router.generation.Dispatcher;
import dev.headgate.router.request.Policy;
import dev.headgate.router.workers.Fleet;
import dev.headgate.router.workers.WorkerKind;
import dev.headgate.router.workers.headgate.HeadgateWorker;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** From a worker's reports, as they are on the wire, to {@code /status}. */
class StatusJsonTest {
    private static final String STARTUP = ", 'startup': {'phase': 'WARM_UP', 'percent': 40}";

    private record StillLoop() implements Loop {
        @Override
        public long nanoTime() {
            return 0;
        }

        @Override
        public void execute(Runnable task) {}

        @Override
        public Cancellable schedule(Duration delay, Runnable task) {
            return () -> {};
        }
    }

    private static final JsonMapper MAPPER = JsonMapper.builder()
            .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
            .findAndAddModules()
            .build();

    private final List<Wire.Listener> streams = new ArrayList<>();
    private final Fleet fleet = new Dispatcher(
                    new StillLoop(), new Policy(Policy.Mode.ENFORCE, null, 8, 8, false), new Random(1), _ -> {})
            .fleet();

    @BeforeEach
    void addWorker() {
        fleet.add(
                URI.create("http://worker.test:1"),
                WorkerKind.DECODE,
                HeadgateWorker.factory(
                        new StillLoop(),
                        (_, _, listener) -> {
                            streams.add(listener);
                            return new SilentWire();
                        },
                        1));
    }

    private JsonNode shown() {
        return MAPPER.valueToTree(
                WorkerView.list(null, fleet.snapshot()).toList().getFirst());
    }

    private JsonNode afterReport(String state, String moreFields) {
        String report = """
                {'identity': {'role': 'DECODE', 'epoch': '0', 'pid': 7, 'version': 'any'}, 'state': '%s', 'tiers': [],
                 'load': {'runningRequests': 0, 'waitingRequests': 0, 'pagesInUse': 0}%s}""".formatted(state, moreFields);
        streams.getFirst().onFrame(report.replace('\'', '"').getBytes(UTF_8));
        return shown();
    }

    private JsonNode whenReady(String moreCapacity) {
        return afterReport("READY", """
                , 'cost': {'prefill': {'perToken': 1}, 'decode': {'perToken': 1}, 'chunkTokens': 8},
                'capacity': {'fingerprint': {'protocolVersion': %d}, 'tpSize': 1, 'pagesTotal': 8, 'pageTokens': 32,
                  'maxSequenceTokens': 256, 'maxRunningRequests': 8, 'chunkTokens': 8%s}""".formatted(Protocol.VERSION, moreCapacity));
    }

    @Test
    void aWorkerShowsItsPhaseUntilItIsReadyAndThenItsKernels() {
        assertThat(shown().get("startup").isNull()).isTrue();

        JsonNode starting = afterReport("STARTING", STARTUP);
        assertThat(starting.get("startup")).hasToString("{\"phase\":\"warm_up\",\"percent\":40}");
        assertThat(starting.get("kernels").isNull()).isTrue();

        JsonNode ready = whenReady(", 'kernels': 'avx2'");
        assertThat(ready.get("startup").isNull()).isTrue();
        assertThat(ready.get("kernels").textValue()).isEqualTo("avx2");
    }

    @Test
    void aWorkerThatDiedWhileStartingHasNoPhase() {
        afterReport("STARTING", STARTUP);
        streams.getFirst().onClosed("gone");

        assertThat(shown().get("state").textValue()).isEqualTo("down");
        assertThat(shown().get("startup").isNull()).isTrue();
    }

    @Test
    void aWorkerOfAReleaseThatSaysNeitherStillBecomesReady() {
        assertThat(afterReport("STARTING", "").get("pid").longValue()).isEqualTo(7);

        JsonNode ready = whenReady("");
        assertThat(ready.get("state").textValue()).isEqualTo("ready");
        assertThat(ready.get("kernels").isNull()).isTrue();
    }
}
