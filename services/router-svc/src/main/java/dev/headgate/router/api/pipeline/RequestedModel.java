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
    private static final int MOST_NAMED = 10;

    private RequestedModel() {}

    /** For a route that needs the model's tokenizer. */
    public static ModelRegistry.Entry in(ModelRegistry models, Field body) {
        if (match(models, body).model() instanceof ModelRegistry.Entry entry) {
            return entry;
        }
        throw body.get("model").unsupported("the router has no tokenizer for the model of another engine");
    }

    /** A body that names none gets the only one, or the first of Headgate's own. Engines answer in no fixed order. */
    public static ModelRegistry.Match match(ModelRegistry models, Field body) {
        Field name = body.get("model");
        if (name.isPresent()) {
            return named(models, name.text());
        }
        List<ModelRegistry.Model> all = loaded(models);
        return all.stream()
                .filter(model -> all.size() == 1 || model instanceof ModelRegistry.Entry)
                .map(model -> new ModelRegistry.Match(model, null))
                .findFirst()
                .orElseThrow(() -> name.wrongType("one of " + names(models)));
    }

    public static ModelRegistry.Match named(ModelRegistry models, String name) {
        loaded(models);
        return models.find(name).orElseThrow(() -> {
            String message =
                    "The model '%s' does not exist; this server has %s.".formatted(Field.shorten(name), names(models));
            return new ApiError(404, "model_not_found", "model", message, null);
        });
    }

    public static List<ModelRegistry.Model> loaded(ModelRegistry models) {
        List<ModelRegistry.Model> all = models.all();
        if (all.isEmpty()) {
            throw ApiError.retryable(
                    503,
                    "model_loading",
                    "The model is still loading, or no engine has answered yet.",
                    LOADING_RETRY_AFTER);
        }
        return all;
    }

    private static String names(ModelRegistry models) {
        List<String> names = models.names();
        return names.stream()
                .limit(MOST_NAMED)
                .map(name -> "'" + name + "'")
                .collect(Collectors.joining(", ", "", names.size() > MOST_NAMED ? " and more" : ""));
    }
}
