package dev.headgate.sim;

import java.time.Duration;

/** How badly the network and the transport behave. A test may change it at any time. */
final class Faults {
    Duration latency = Duration.ofMillis(1);

    /** Per read: it lands only seconds later, it fails, or one of its bits flips. */
    double lateRead;

    double failedRead;
    double corruptRead;

    /** Per task of a disk's thread: it runs only seconds later. */
    double stalledDisk;

    void heal() {
        stalledDisk = 0;
        lateRead = 0;
        failedRead = 0;
        corruptRead = 0;
    }
}
