package dev.headgate.router.telemetry;

import dev.headgate.router.request.Outcome;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;

/** Tells everyone who counts, logs or records ended requests. Any thread may call it. */
public final class Outcomes implements Consumer<Outcome> {
    private final List<Consumer<Outcome>> listeners = new CopyOnWriteArrayList<>();

    public void subscribe(Consumer<Outcome> listener) {
        listeners.add(listener);
    }

    @Override
    public void accept(Outcome outcome) {
        listeners.forEach(listener -> listener.accept(outcome));
    }
}
