package dev.headgate.router.generation;

import dev.headgate.router.workers.Fleet;

/**
 * One model's workers, with its own queue and forecast.
 *
 * @param relayed whether they are other engines than Headgate
 */
public record Pool(String model, boolean relayed, Dispatcher dispatcher) {
    public Fleet fleet() {
        return dispatcher.fleet();
    }
}
