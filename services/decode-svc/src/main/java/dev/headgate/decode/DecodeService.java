package dev.headgate.decode;

import dev.headgate.launch.Flags;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.transport.Http2Transport;
import dev.headgate.worker.shell.WorkerShell;
import dev.headgate.worker.transport.Transports;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.vertx.core.Vertx;
import io.vertx.ext.web.Router;
import jakarta.enterprise.event.Observes;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import java.time.Duration;
import java.util.stream.LongStream;

/** Puts the request streams on the worker's HTTP server. */
@Singleton
final class DecodeService {

    @Produces
    @Singleton
    WorkerShell shell(Settings settings, Vertx vertx) {
        return new WorkerShell(Role.DECODE, settings, vertx);
    }

    void start(@Observes Router router, WorkerShell shell, Settings settings, MeterRegistry registry) {
        Timer transferTimes = Timer.builder("headgate.kv.transfer")
                .description("The time that a KV transfer spent reading and checking pages")
                .serviceLevelObjectives(LongStream.of(1, 5, 25, 100, 500, 2_500, 10_000)
                        .mapToObj(Duration::ofMillis)
                        .toArray(Duration[]::new))
                .register(registry);
        var streams = new RequestStreams(
                shell.worker(),
                shell.newNetwork(),
                Transports.of(settings, shell.worker(), new Http2Transport(shell.loop(), shell.newNetwork())),
                settings.get(Flags.LOCAL_PREFILL_TOKENS),
                transferTimes::record);
        FunctionCounter.builder(
                        "headgate.kv.read.bytes",
                        streams,
                        source -> source.transfers().bytesRead())
                .description("KV bytes read from prefill workers")
                .register(registry);
        shell.route(router, Route.GENERATE, streams.acceptor());
        shell.lend(router, streams);
        shell.start(router, () -> shell.worker().report(streams.transfers()));
    }
}
