package dev.headgate.router.workers;

import java.net.URI;
import java.util.List;

/** The workers of all models, by address. Call it on the dispatcher's loop. */
public interface Members {
    /** Adds a worker, or puts a drained one back in service. False if the address is known and that changes nothing. */
    boolean add(Listing listing);

    /** Sends a worker no new requests, and lets it finish those that it has. False if the address is unknown. */
    boolean drain(URI url);

    /** Forgets a worker, whose requests move at once. False if the address is unknown. */
    boolean remove(URI url);

    /** One for each model that it serves, and at least one if the address is known. */
    List<WorkerStatus> statusesOf(URI url);

    boolean isFull();
}
