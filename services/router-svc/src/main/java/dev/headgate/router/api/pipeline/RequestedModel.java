package dev.headgate.router.api.pipeline;

import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.models.ModelRegistry;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;

/** Finds the model that a client asks for, or throws the {@link ApiError} that says why there is none. */
public final class RequestedModel {
    private static final Duration LOADING_RETRY_AFTER = Duration.ofSeconds(2);

    private RequestedModel() {}

    /** A body that names no model gets the first. */
    public static ModelRegistry.Entry in(ModelRegistry models, Field body) {
        Field name = body.get("model");
        return name.isPresent() ? named(models, name.text()) : loaded(models).getFirst();
    }

    public static ModelRegistry.Entry named(ModelRegistry models, String name) {
        List<ModelRegistry.Entry> all = loaded(models);
        return models.find(name).orElseThrow(() -> {
            String names =
                    all.stream().map(entry -> "'" + entry.model().name() + "'").collect(Collectors.joining(", "));
            String message = "The model '%s' does not exist; this server has %s.".formatted(Field.shorten(name), names);
            return new ApiError(404, "model_not_found", "model", message, null);
        });
    }

    public static List<ModelRegistry.Entry> loaded(ModelRegistry models) {
        List<ModelRegistry.Entry> all = models.all();
        if (all.isEmpty()) {
            throw ApiError.retryable(503, "model_loading", "The model is still loading.", LOADING_RETRY_AFTER);
        }
        return all;
    }
}
