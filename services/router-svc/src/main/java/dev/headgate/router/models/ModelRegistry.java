package dev.headgate.router.models;

import dev.headgate.router.openai.ServedModel;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;

/** The models that have been loaded. Any thread may call it. */
public final class ModelRegistry {
    private final List<ServedModel> models = new CopyOnWriteArrayList<>();

    public void add(ServedModel model) {
        models.add(model);
    }

    /** Empty while the model loads. */
    public List<ServedModel> all() {
        return List.copyOf(models);
    }

    public Optional<ServedModel> find(String name) {
        return models.stream().filter(model -> model.name().equals(name)).findFirst();
    }
}
