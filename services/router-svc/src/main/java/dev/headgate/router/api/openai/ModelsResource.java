package dev.headgate.router.api.openai;

import dev.headgate.router.api.pipeline.RequestedModel;
import dev.headgate.router.models.ModelRegistry;
import io.smallrye.mutiny.Uni;
import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import java.util.List;
import org.eclipse.microprofile.openapi.annotations.Operation;
import org.jspecify.annotations.Nullable;

@Path("/v1/models")
public final class ModelsResource {
    public record Model(
            String id,
            String object,
            long created,
            String ownedBy,
            @Nullable Integer maxModelLen) {}

    public record ModelList(String object, List<Model> data) {}

    private final ModelRegistry models;

    ModelsResource(ModelRegistry models) {
        this.models = models;
    }

    @GET
    @Operation(
            summary = "List the served models, adapters and aliases; max_model_len bounds prompt and output together")
    public Uni<ModelList> listModels() {
        RequestedModel.loaded(models);
        List<Model> all = models.names().stream()
                .flatMap(name -> models.find(name).map(match -> describe(name, match.model())).stream())
                .toList();
        return Uni.createFrom().item(new ModelList("list", all));
    }

    @GET
    @Path("{id:.+}")
    @Operation(summary = "Describe a served model; a slash in its id may be escaped or not")
    public Uni<Model> retrieveModel(String id) {
        return Uni.createFrom()
                .item(describe(id, RequestedModel.named(models, id).model()));
    }

    private static Model describe(String name, ModelRegistry.Model served) {
        int context = served.contextTokens();
        return new Model(
                name,
                "model",
                served.since().getEpochSecond(),
                "headgate",
                context == Integer.MAX_VALUE ? null : context);
    }
}
