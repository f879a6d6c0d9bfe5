package dev.headgate.router.generation;

import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Peer;
import dev.headgate.router.workers.Worker;

/** A stream to one start of a worker that broke. */
record WorkerLoss(Worker worker, Peer start) {
    WorkerLoss(Worker worker) {
        this(worker, worker.incarnation());
    }

    /** Whether the worker went down, as opposed to one stream to it. That may become known only later. */
    boolean fatal() {
        return worker.health().state() == LoadReport.State.DOWN
                || !worker.incarnation().equals(start);
    }
}
