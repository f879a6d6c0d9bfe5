package dev.headgate.router.models;

import dev.headgate.router.request.Generator;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;

/** The served models, by the names that clients use. It is empty until the first has loaded. */
public final class ModelRegistry {
    /** @param generator the model's own queue, forecast and workers */
    public record Entry(ServedModel model, Generator generator) {
        /** The most that prompt and output may take together, given what the workers can hold. */
        public int contextTokens() {
            return Math.min(model.contextLength(), generator.maxSequenceTokens().orElse(Integer.MAX_VALUE));
        }
    }

    private final List<Entry> entries = new CopyOnWriteArrayList<>();

    public void add(ServedModel model, Generator generator) {
        entries.add(new Entry(model, generator));
    }

    public List<Entry> all() {
        return Collections.unmodifiableList(entries);
    }

    public Optional<Entry> find(String name) {
        return entries.stream()
                .filter(entry -> entry.model().name().equals(name))
                .findFirst();
    }
}
