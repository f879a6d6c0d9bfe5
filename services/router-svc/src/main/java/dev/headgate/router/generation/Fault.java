package dev.headgate.router.generation;

import dev.headgate.router.request.Diagnosis;
import dev.headgate.router.workers.Outages;
import dev.headgate.router.workers.Worker;
import dev.headgate.router.workers.WorkerStatus;

/**
 * Why an attempt failed.
 *
 * @param whileUp the cause, unless the worker turns out to have gone
 */
record Fault(String reason, WorkerLoss at, Diagnosis whileUp) {
    Fault(String reason, Worker at, Diagnosis whileUp) {
        this(reason, new WorkerLoss(at), whileUp);
    }

    /** As far as is known by now. */
    Diagnosis cause() {
        WorkerStatus worker = at.worker().health().status();
        if (at.fatal()) {
            return worker.outages().lastKind() == Outages.Kind.STOPPED
                    ? Diagnosis.SHUTTING_DOWN
                    : Diagnosis.WORKER_DOWN;
        }
        return worker.leaving() ? Diagnosis.SHUTTING_DOWN : whileUp;
    }
}
