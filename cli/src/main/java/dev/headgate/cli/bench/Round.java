package dev.headgate.cli.bench;

import java.util.List;
import java.util.stream.Stream;

/** One run of a workload: its streams, and the prompts that interrupted them, in order. */
record Round(List<Completion> streams, List<Completion> interruptions) {
    /** Of interrupted streams, only the gaps under interruption, or longer streams would hide a stall among calm gaps. */
    Stream<Double> gapMillis() {
        long from = interruptions.isEmpty()
                ? Long.MIN_VALUE
                : interruptions.getFirst().sentNanos();
        long until = interruptions.isEmpty()
                ? Long.MAX_VALUE
                : interruptions.getLast().firstTokenNanos();
        return streams.stream().flatMap(stream -> stream.gapMillis(from, until));
    }
}
