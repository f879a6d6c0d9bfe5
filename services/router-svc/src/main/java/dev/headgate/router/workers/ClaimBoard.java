package dev.headgate.router.workers;

import dev.headgate.protocol.message.Claim;
import dev.headgate.protocol.message.Rivals;

/** Routers do not talk to each other. Each tells a worker what it has placed there, and hears the sum of the others'. */
public interface ClaimBoard {
    /** With the ages of their queues as of now. */
    Rivals read();

    /** Whether a claim would be of use: to peer routers, or to replace an old one. */
    boolean wantsClaim();

    void post(Claim claim);
}
