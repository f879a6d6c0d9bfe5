package dev.headgate.router.fleet;

import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.message.LoadReport;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The workers that are ready, and which of them can share pages. It holds until one changes its state. */
final class Roster {
    private final List<WorkerLink> prefill;
    private final List<WorkerLink> decode;
    private final Map<WorkerLink, List<WorkerLink>> compatible = new HashMap<>();

    Roster(Collection<WorkerLink> workers) {
        prefill = ready(workers, LoadReport.Role.PREFILL);
        decode = ready(workers, LoadReport.Role.DECODE);
        Map<Fingerprint, List<WorkerLink>> byFingerprint = prefill.stream()
                .collect(Collectors.groupingBy(worker -> worker.capacity().fingerprint()));
        decode.forEach(worker -> compatible.put(
                worker, byFingerprint.getOrDefault(worker.capacity().fingerprint(), List.of())));
    }

    private static List<WorkerLink> ready(Collection<WorkerLink> workers, LoadReport.Role role) {
        return workers.stream()
                .filter(worker -> worker.role() == role && worker.state() == LoadReport.State.READY)
                .toList();
    }

    List<WorkerLink> ready(LoadReport.Role role) {
        return role == LoadReport.Role.PREFILL ? prefill : decode;
    }

    List<WorkerLink> compatibleWith(WorkerLink decoder) {
        return compatible.getOrDefault(decoder, List.of());
    }
}
