package dev.headgate.engine;

import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.Executor;

/** Gathers a step's events, so that another thread is woken once for them all. The engine's thread owns it. */
final class Outbox {
    private final Map<Executor, Queue<Runnable>> gathered = new LinkedHashMap<>();

    void add(Executor thread, Runnable event) {
        gathered.computeIfAbsent(thread, _ -> new ArrayDeque<>()).add(event);
    }

    void flush() {
        gathered.forEach((thread, events) -> thread.execute(() -> deliver(events)));
        gathered.clear();
    }

    /** A listener that throws does not cost the others their events. */
    private static void deliver(Queue<Runnable> events) {
        try {
            for (Runnable event; (event = events.poll()) != null; ) {
                event.run();
            }
        } finally {
            if (!events.isEmpty()) {
                deliver(events);
            }
        }
    }
}
