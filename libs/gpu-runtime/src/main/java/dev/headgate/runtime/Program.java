package dev.headgate.runtime;

import java.util.List;

/** A recorded step. Only one launch may be under way at a time. */
public interface Program {

    /** May return before the work is done. The spans' arrays and pages must not change until it is. */
    Launch launch(List<Span> spans);

    /** How many launches have replayed a captured graph. Any thread may ask. */
    default long graphLaunches() {
        return 0;
    }

    @FunctionalInterface
    interface Launch {
        /** Waits for the step, and returns a sample for each of the spans' picks, in order. */
        List<Sample> await();
    }
}
