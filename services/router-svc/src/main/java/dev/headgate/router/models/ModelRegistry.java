package dev.headgate.router.models;

import dev.headgate.router.request.Generator;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The served models, by the names that clients use. It is empty until the first has loaded, or an engine has answered. */
public final class ModelRegistry {
    public sealed interface Model permits Entry, RelayedModel {
        String name();

        /** The model's own queue, forecast and workers. */
        Generator generator();

        /** The most that prompt and output may take together, given what the workers can hold. */
        int contextTokens();

        Instant since();

        /** The names of its LoRA adapters. */
        default Stream<String> adapters() {
            return Stream.empty();
        }
    }

    /** A model on Headgate's own workers. */
    public record Entry(ServedModel model, Generator generator) implements Model {
        @Override
        public String name() {
            return model.name();
        }

        @Override
        public int contextTokens() {
            return Math.min(model.contextLength(), generator.maxSequenceTokens().orElse(Integer.MAX_VALUE));
        }

        @Override
        public Instant since() {
            return model.loadedAt();
        }
    }

    /** @param adapter a LoRA adapter's name, or a colon and that name; null for the model itself */
    public record Match(Model model, @Nullable String adapter) {}

    private final CopyOnWriteArrayList<Model> models = new CopyOnWriteArrayList<>();
    private final Map<String, String> aliases;

    /** @param aliases the operator's further names, each with the name that it stands for */
    public ModelRegistry(Map<String, String> aliases) {
        this.aliases = aliases;
    }

    public void add(Model model) {
        models.addIfAbsent(model);
    }

    public void remove(Model model) {
        models.remove(model);
    }

    public List<Model> all() {
        return List.copyOf(models);
    }

    /** The models, then their adapters, then the aliases that stand for something. */
    public List<String> names() {
        return Stream.of(
                        models.stream().map(Model::name),
                        models.stream().flatMap(Model::adapters),
                        aliases.keySet().stream().filter(alias -> find(alias).isPresent()))
                .flatMap(names -> names)
                .distinct()
                .toList();
    }

    public Optional<Match> find(String asked) {
        String name = aliases.getOrDefault(asked, asked);
        return models.stream()
                .filter(model -> model.name().equals(name))
                .map(model -> new Match(model, null))
                .findFirst()
                .or(() -> models.stream()
                        .flatMap(model ->
                                model instanceof RelayedModel relayed ? relayed.match(name).stream() : Stream.empty())
                        .findFirst());
    }
}
