package dev.headgate.router.dispatch;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Peer;
import dev.headgate.router.fleet.WorkerLink;

/** A stream to one start of a worker that broke. */
record Loss(WorkerLink worker, Peer start) {
    Loss(WorkerLink worker) {
        this(worker, worker.peer());
    }

    /** Whether the worker went down, as opposed to one stream to it. That may become known only later. */
    boolean fatal() {
        return worker.state() == LoadReport.State.DOWN || !worker.peer().equals(start);
    }
}
