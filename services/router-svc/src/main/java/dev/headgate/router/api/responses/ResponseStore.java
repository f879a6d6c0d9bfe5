package dev.headgate.router.api.responses;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Tenant;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.function.LongSupplier;

/**
 * The responses that clients may fetch or go on from, in this router's memory. When it is full, the tenant that holds
 * the most loses its oldest, so no tenant can push out one that holds less. Thread-safe.
 */
public final class ResponseStore {
    /** What the maps and headers around a response or an item take. */
    private static final int OVERHEAD_BYTES = 256;

    /**
     * Each has all that came before it, so it outlives those that it went on from.
     *
     * @param input a JSON list of items
     * @param output its items in order, by their ids
     */
    record Stored(String id, byte[] input, byte[] response, Map<String, byte[]> output, long storedNanos) {
        long bytes() {
            return OVERHEAD_BYTES
                    + (long) input.length
                    + response.length
                    + output.values().stream()
                            .mapToLong(item -> OVERHEAD_BYTES + item.length)
                            .sum();
        }
    }

    private static final class Shelf {
        /** Oldest first. */
        final SequencedMap<String, Stored> responses = new LinkedHashMap<>();

        final Map<String, byte[]> items = new HashMap<>();
        long bytes;
    }

    private final long capacityBytes;
    private final Duration lifetime;
    private final LongSupplier nanoTime;
    private final Map<String, Shelf> shelves = new HashMap<>();

    public ResponseStore(long capacityBytes, Duration lifetime, LongSupplier nanoTime) {
        this.capacityBytes = capacityBytes;
        this.lifetime = lifetime;
        this.nanoTime = nanoTime;
    }

    boolean keepsAny() {
        return lifetime.isPositive();
    }

    /** One that is larger than the whole store is not kept. */
    void put(Tenant tenant, byte[] input, JsonNode response) {
        Map<String, byte[]> output = new LinkedHashMap<>();
        response.path("output")
                .forEach(item -> output.put(item.path("id").asText("#" + output.size()), Trees.bytes(item)));
        var stored =
                new Stored(response.path("id").asText(), input, Trees.bytes(response), output, nanoTime.getAsLong());
        if (stored.bytes() <= capacityBytes) {
            add(tenant, stored);
        }
    }

    private synchronized void add(Tenant tenant, Stored stored) {
        Shelf shelf = shelfOf(tenant);
        remove(shelf, stored.id());
        shelf.responses.put(stored.id(), stored);
        shelf.items.putAll(stored.output());
        shelf.bytes += stored.bytes();
        while (heldBytes() > capacityBytes) {
            Shelf fullest = Collections.max(shelves.values(), Comparator.comparingLong(each -> each.bytes));
            remove(fullest, fullest.responses.firstEntry().getKey());
        }
    }

    synchronized Optional<Stored> get(Tenant tenant, String id) {
        return Optional.ofNullable(shelfOf(tenant).responses.get(id));
    }

    /** An item of some response's output. */
    synchronized Optional<byte[]> item(Tenant tenant, String id) {
        return Optional.ofNullable(shelfOf(tenant).items.get(id));
    }

    /** False if there was none. */
    synchronized boolean delete(Tenant tenant, String id) {
        return remove(shelfOf(tenant), id);
    }

    synchronized long heldBytes() {
        return shelves.values().stream().mapToLong(shelf -> shelf.bytes).sum();
    }

    /** Drops what has expired first, of every tenant. */
    private Shelf shelfOf(Tenant tenant) {
        long nowNanos = nanoTime.getAsLong();
        shelves.values().removeIf(shelf -> {
            while (!shelf.responses.isEmpty()
                    && Duration.ofNanos(nowNanos
                                            - shelf.responses
                                                    .firstEntry()
                                                    .getValue()
                                                    .storedNanos())
                                    .compareTo(lifetime)
                            >= 0) {
                remove(shelf, shelf.responses.firstEntry().getKey());
            }
            return shelf.responses.isEmpty();
        });
        return shelves.computeIfAbsent(tenant.name(), _ -> new Shelf());
    }

    private static boolean remove(Shelf shelf, String id) {
        Stored stored = shelf.responses.remove(id);
        if (stored != null) {
            stored.output().forEach(shelf.items::remove);
            shelf.bytes -= stored.bytes();
        }
        return stored != null;
    }
}
