package dev.headgate.router.api.openai;

import dev.headgate.router.dispatch.Dispatcher;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.openai.OpenAiRoutes;
import dev.headgate.router.openai.ServedModel;
import io.smallrye.mutiny.Uni;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import java.util.List;
import org.eclipse.microprofile.openapi.annotations.Operation;

@Path("/v1/models")
public final class ModelsResource {
    public record Model(String id, String object, long created, String ownedBy, int maxModelLen) {}

    public record ModelList(String object, List<Model> data) {}

    private final ModelRegistry models;
    private final Dispatcher dispatcher;

    ModelsResource(ModelRegistry models, Dispatcher dispatcher) {
        this.models = models;
        this.dispatcher = dispatcher;
    }

    @GET
    @Operation(summary = "List the served models; max_model_len bounds prompt and output together")
    public Uni<ModelList> listModels() {
        return Uni.createFrom()
                .item(new ModelList(
                        "list", loaded().stream().map(this::describe).toList()));
    }

    @GET
    @Path("{id:.+}")
    @Operation(summary = "Describe a served model; a slash in its id may be escaped or not")
    public Uni<Model> retrieveModel(String id) {
        ServedModel model = models.find(id).orElseGet(() -> loaded().getFirst());
        model.requireName(id);
        return Uni.createFrom().item(describe(model));
    }

    private List<ServedModel> loaded() {
        if (models.all().isEmpty()) {
            throw OpenAiRoutes.loading();
        }
        return models.all();
    }

    private Model describe(ServedModel model) {
        int contextTokens = model.contextTokens(dispatcher.maxSequenceTokens());
        return new Model(model.name(), "model", model.loadedAt().getEpochSecond(), "headgate", contextTokens);
    }
}
