package dev.headgate.router.api.openai;

import dev.headgate.router.api.pipeline.RequestedModel;
import dev.headgate.router.models.ModelRegistry;
import dev.headgate.router.models.ServedModel;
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

    ModelsResource(ModelRegistry models) {
        this.models = models;
    }

    @GET
    @Operation(summary = "List the served models; max_model_len bounds prompt and output together")
    public Uni<ModelList> listModels() {
        return Uni.createFrom()
                .item(new ModelList(
                        "list",
                        RequestedModel.loaded(models).stream()
                                .map(this::describe)
                                .toList()));
    }

    @GET
    @Path("{id:.+}")
    @Operation(summary = "Describe a served model; a slash in its id may be escaped or not")
    public Uni<Model> retrieveModel(String id) {
        return Uni.createFrom().item(describe(RequestedModel.named(models, id)));
    }

    private Model describe(ModelRegistry.Entry served) {
        ServedModel model = served.model();
        return new Model(model.name(), "model", model.loadedAt().getEpochSecond(), "headgate", served.contextTokens());
    }
}
