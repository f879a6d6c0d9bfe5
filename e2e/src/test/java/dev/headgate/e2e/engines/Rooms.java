package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.Failure.require;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Where the halves of SGLang's requests meet: one room for each prompt, at a prefill engine's bootstrap port. */
final class Rooms {
    private static final List<String> HOSTS = List.of("127.0.0.1", "localhost");

    // The monitor guards these, and the rooms.
    private static final Map<Integer, FakeSglang> PREFILLS = new HashMap<>();
    private static final Map<Address, Room> ROOMS = new HashMap<>();
    private static final Map<Job, List<Room>> ENTERED = new HashMap<>();

    private record Address(int port, long number) {}

    private record Half(Job job, List<Integer> prompt) {}

    private static final class Room {
        Half prefill;
        Half decode;
        boolean transferred;

        /** Halves that have met tell each other of a failure. One that leaves before that tells nobody. */
        boolean failed;

        boolean abandoned;

        boolean isPaired() {
            return prefill != null && decode != null && !abandoned;
        }
    }

    private Rooms() {}

    static void open(FakeSglang prefill) {
        Monitor.change(() -> PREFILLS.put(prefill.bootstrapPort(), prefill));
    }

    static void close(FakeSglang engine) {
        Monitor.change(() -> {
            if (PREFILLS.remove(engine.bootstrapPort(), engine)) {
                ROOMS.keySet().removeIf(address -> address.port() == engine.bootstrapPort());
            }
        });
    }

    static long first(Job job) {
        JsonNode rooms = job.body.path("bootstrap_room");
        return (rooms.isArray() ? rooms.path(0) : rooms).asLong();
    }

    /** Returns once the decode half has come. */
    static void enterPrefill(FakeSglang engine, Job job) {
        List<Room> rooms = enter(engine, job, true);
        if (!job.body.hasNonNull("disagg_prefill_dp_rank") && job.rank != first(job) % engine.dpSize) {
            throw Failure.violation(500, "follow_bootstrap_room conflict: dispatched to dp_rank " + job.rank);
        }
        awaitPartner(engine, job, rooms, "Prefill bootstrap failed");
    }

    /** Returns once the prompts have been transferred. */
    static void enterDecode(FakeSglang engine, Job job) {
        List<Room> rooms = enter(engine, job, false);
        awaitPartner(engine, job, rooms, "Decode handshake failed");
        for (Room room : rooms) {
            int rank = room.prefill.job().rank;
            if (job.body.path("disagg_prefill_dp_rank").asInt(rank) != rank) {
                throw Failure.violation(500, "Decode handshake failed: prefill is on dp_rank " + rank);
            }
            if (!room.prefill.prompt().equals(room.decode.prompt())) {
                throw Failure.violation(500, "Decode transfer failed: the halves have different prompts");
            }
        }
        job.await(() -> rooms.stream().allMatch(room -> room.transferred || room.failed));
        failIfBroken(rooms, "Decode transfer failed");
    }

    static void transfer(Job prefill) {
        Monitor.change(() -> {
            List<Room> rooms = ENTERED.get(prefill);
            failIfBroken(rooms, "Prefill transfer failed");
            rooms.forEach(room -> room.transferred = true);
        });
    }

    static void leave(Job job) {
        Monitor.change(() -> {
            for (Room room : ENTERED.getOrDefault(job, List.of())) {
                room.failed = room.isPaired() && !room.transferred;
                room.abandoned = !room.isPaired();
            }
            ENTERED.remove(job);
        });
    }

    private static List<Room> enter(FakeSglang engine, Job job, boolean isPrefill) {
        List<Room> rooms = new ArrayList<>();
        Monitor.change(() -> {
            ENTERED.put(job, rooms);
            for (int index = 0; index < job.prompts.size(); index++) {
                long number = number(job, index);
                var address = new Address(isPrefill ? engine.bootstrapPort() : port(job, index), number);
                Room room = ROOMS.computeIfAbsent(address, _ -> new Room());
                if ((isPrefill ? room.prefill : room.decode) != null) {
                    throw Failure.violation(500, "bootstrap_room " + number + " has been used before");
                }
                var half = new Half(job, job.prompts.get(index));
                if (isPrefill) {
                    room.prefill = half;
                } else {
                    room.decode = half;
                }
                rooms.add(room);
            }
        });
        return rooms;
    }

    /** A list of prompts may have one number, and then takes the rooms from that one on. */
    private static long number(Job job, int index) {
        JsonNode room = entry(job, "bootstrap_room", index);
        // The messages route drops the bootstrap fields.
        require(
                job.route != Route.MESSAGES && !room.isMissingNode() && !room.isNull(),
                "Invalid request: Disaggregated request received without bootstrap room id.");
        require(
                room.isIntegralNumber() && room.canConvertToLong() && room.longValue() >= 0,
                "bootstrap_room must be an integer from 0 to 2^63-1");
        return room.longValue() + (job.body.get("bootstrap_room").isArray() ? 0 : index);
    }

    private static int port(Job job, int index) {
        String host = entry(job, "bootstrap_host", index).asText();
        int port = entry(job, "bootstrap_port", index).asInt(FakeSglang.DEFAULT_BOOTSTRAP_PORT);
        if (!HOSTS.contains(host) || !PREFILLS.containsKey(port)) {
            throw Failure.violation(500, "Decode handshake failed: no bootstrap server is at " + host + ":" + port);
        }
        return port;
    }

    private static JsonNode entry(Job job, String field, int index) {
        JsonNode value = job.body.path(field);
        if (!value.isArray()) {
            return value;
        }
        require(job.isBatch() && value.size() == job.prompts.size(), field + " must have one entry for each prompt");
        return value.get(index);
    }

    private static void awaitPartner(FakeSglang engine, Job job, List<Room> rooms, String otherwise) {
        if (!job.await(() -> rooms.stream().allMatch(Room::isPaired), engine.roomTimeout)) {
            throw Failure.violation(500, otherwise + ": the other half did not come, and this one was not aborted");
        }
    }

    private static void failIfBroken(List<Room> rooms, String message) {
        if (Monitor.get(() -> rooms.stream().anyMatch(room -> room.failed))) {
            throw Failure.ofEngine(500, message + " for request rank=0");
        }
    }
}
