package dev.headgate.cli.bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.launch.TransportKind;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;

/**
 * What Headgate's decode workers did with the prompts of a run. A worker that prefills for itself gives the same
 * tokens as one that receives pages, so only these counters show that a transport was measured at all.
 */
public record KvTransferStats(List<String> transports, long kvBytesRead, long locallyPrefilledTokens) {
    /** The decode workers in {@code /status}, by URL and pid: a restarted one counts from zero again. */
    public record Counters(Map<String, JsonNode> workers, boolean hasPrefillWorker) {
        /** Twice the age that {@code /status} may have. */
        private static final Duration SETTLING_TIME = Duration.ofMillis(500);

        /** Empty if the server is not a Headgate router. */
        static Optional<Counters> read(Endpoint endpoint) throws InterruptedException {
            if (now(endpoint).isEmpty()) {
                return Optional.empty();
            }
            Thread.sleep(SETTLING_TIME);
            return now(endpoint);
        }

        private static Optional<Counters> now(Endpoint endpoint) {
            Map<String, JsonNode> workers = new HashMap<>();
            boolean hasPrefillWorker = false;
            for (JsonNode worker : endpoint.getIfPresent("/status").path("workers")) {
                hasPrefillWorker |= worker.path("role").asText().equals("prefill");
                if (worker.path("role").asText().equals("decode")) {
                    workers.put(
                            worker.path("url").asText() + " "
                                    + worker.path("pid").asText(),
                            worker);
                }
            }
            return workers.isEmpty() ? Optional.empty() : Optional.of(new Counters(workers, hasPrefillWorker));
        }

        private long of(String worker, String counter) {
            JsonNode status = workers.get(worker);
            return status == null ? 0 : status.path(counter).asLong();
        }
    }

    public static KvTransferStats between(Counters before, Counters after) {
        Set<String> transports = new TreeSet<>();
        long bytes = 0;
        long localTokens = 0;
        for (Map.Entry<String, JsonNode> entry : after.workers().entrySet()) {
            String worker = entry.getKey();
            long read = after.of(worker, "kv_bytes_read") - before.of(worker, "kv_bytes_read");
            if (read > 0) {
                transports.add(entry.getValue().path("kv_transport").asText());
            }
            bytes += read;
            localTokens += after.of(worker, "locally_prefilled_tokens") - before.of(worker, "locally_prefilled_tokens");
        }
        return new KvTransferStats(List.copyOf(transports), bytes, localTokens);
    }

    public KvTransferStats plus(KvTransferStats other) {
        Set<String> both = new TreeSet<>(transports);
        both.addAll(other.transports);
        return new KvTransferStats(
                List.copyOf(both),
                kvBytesRead + other.kvBytesRead,
                locallyPrefilledTokens + other.locallyPrefilledTokens);
    }

    public String line() {
        return String.format(
                Locale.ROOT,
                "KV transfer: %,d KV bytes read over %s, %,d tokens prefilled locally",
                kvBytesRead,
                transports.isEmpty() ? "no transport" : String.join(" and ", transports),
                locallyPrefilledTokens);
    }

    public void addTo(ObjectNode report) {
        ObjectNode counters = report.putObject("handover")
                .put("kv_bytes_read", kvBytesRead)
                .put("locally_prefilled_tokens", locallyPrefilledTokens);
        transports.forEach(counters.putArray("kv_transports")::add);
    }

    public void requirePages() {
        if (kvBytesRead <= 0) {
            throw new BenchException("no KV bytes were transferred");
        }
    }

    /** @param transport {@code AUTO} accepts any */
    void require(TransportKind transport) {
        String wanted = transport.toString();
        if (locallyPrefilledTokens > 0) {
            throw new BenchException("decode prefilled " + locallyPrefilledTokens
                    + " tokens itself; start the server with --local-prefill-tokens 0, and check its prefill workers");
        }
        requirePages();
        if (transport != TransportKind.AUTO && !transports.equals(List.of(wanted))) {
            throw new BenchException("KV pages moved over " + String.join(" and ", transports) + ", not " + wanted);
        }
    }
}
