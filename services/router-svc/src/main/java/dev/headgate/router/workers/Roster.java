package dev.headgate.router.workers;

import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.message.LoadReport;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The workers that are ready, and which of them can share pages. It holds until one changes its state. */
final class Roster {
    private final List<Worker> decode;
    private final Map<Worker, List<Worker>> compatible = new HashMap<>();

    Roster(Collection<Worker> workers) {

        Map<Fingerprint, List<Worker>> byFingerprint = ready(workers, LoadReport.Role.PREFILL).stream()
                .collect(Collectors.groupingBy(worker -> worker.capacity().fingerprint()));
        decode = ready(workers, LoadReport.Role.DECODE).stream()
                .filter(worker -> worker.computesPrompts()
                        || byFingerprint.containsKey(worker.capacity().fingerprint()))
                .toList();
        decode.forEach(worker -> compatible.put(
                worker, byFingerprint.getOrDefault(worker.capacity().fingerprint(), List.of())));
    }

    private static List<Worker> ready(Collection<Worker> workers, LoadReport.Role role) {
        return workers.stream()
                .filter(worker ->
                        worker.health().role() == role && worker.health().state() == LoadReport.State.READY)
                .toList();
    }

    List<Worker> decoders() {
        return decode;
    }

    List<Worker> compatibleWith(Worker decoder) {
        return compatible.getOrDefault(decoder, List.of());
    }
}
