package dev.headgate.router.placement;

import dev.headgate.protocol.message.Claim;
import dev.headgate.router.workers.Worker;

/** What is known of the other routers that use the same workers. For a router on its own, every answer is zero or false. */
public interface Peers {
    int count();

    /** What they have placed on a worker, and what waits for it in their queues. */
    Claim claimOn(Worker worker);

    /** Whether one of them has waited longer for this worker than this router has. */
    boolean haveTheTurn(Worker worker);

    /** Whether the worker has asked one of them to prefer it, so that idle workers are not all rushed at once. */
    boolean prefer(Worker worker);

    /** The seconds of work that they have probably admitted too lately for it to be in their claims. */
    double unreportedSeconds();
}
