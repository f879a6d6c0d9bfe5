package dev.headgate.router.explain.recording;

/**
 * The limits in force, and the ready workers of the busiest model. A record of an earlier release has zeros for the counts.
 *
 * @param deadlineSeconds the server's own
 * @param routerSlots the router's {@code --max-running-requests}
 * @param workerSlots the most that any decode worker runs at once
 */
public record Setup(
        double deadlineSeconds,
        int maxQueuedRequests,
        int routerSlots,
        int workerSlots,
        int prefillWorkers,
        int decodeWorkers) {}
