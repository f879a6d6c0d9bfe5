package dev.headgate.prefill;

import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.transport.Http2Transport;
import dev.headgate.worker.shell.WorkerShell;
import io.vertx.core.Vertx;
import io.vertx.ext.web.Router;
import jakarta.enterprise.event.Observes;
import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;

/** Puts the transfer sessions on the worker's HTTP server. */
@Singleton
final class PrefillService {

    @Produces
    @Singleton
    WorkerShell shell(Settings settings, Vertx vertx) {
        return new WorkerShell(Role.PREFILL, settings, vertx);
    }

    void start(@Observes Router router, WorkerShell shell) {
        var sessions = new TransferSessions(shell.worker(), new Http2Transport(shell.loop(), shell.newNetwork()));
        shell.route(router, Route.ROOM, sessions.acceptor());
        shell.lend(router, sessions);
        shell.start(router, () -> shell.worker().report(null));
    }
}
