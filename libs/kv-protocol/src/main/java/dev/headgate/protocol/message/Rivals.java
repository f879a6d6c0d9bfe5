package dev.headgate.protocol.message;

/**
 * The peer routers of one router: the others that use a worker, as that worker reports them.
 *
 * @param first whether one of them has a request that has waited longer than any of this router's, and so has the turn
 * @param favoured whether the worker has picked one of them to prefer it, so that idle workers are not all rushed at once
 */
public record Rivals(int routers, Claim claim, boolean first, boolean favoured) {
    public static final Rivals NONE = new Rivals(0, Claim.NONE, false, false);

    public Rivals after(double elapsed) {
        return new Rivals(routers, claim.with(claim.queued().after(elapsed)), first, favoured);
    }
}
