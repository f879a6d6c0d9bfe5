package dev.headgate.router.api;

import static org.eclipse.microprofile.openapi.OASFactory.createAPIResponse;
import static org.eclipse.microprofile.openapi.OASFactory.createSchema;
import static org.eclipse.microprofile.openapi.OASFactory.createSecurityRequirement;

import com.fasterxml.jackson.databind.PropertyNamingStrategies.SnakeCaseStrategy;
import io.quarkus.smallrye.openapi.OpenApiFilter;
import java.util.List;
import java.util.Map;
import org.eclipse.microprofile.openapi.OASFilter;
import org.eclipse.microprofile.openapi.annotations.Operation;
import org.eclipse.microprofile.openapi.models.OpenAPI;
import org.eclipse.microprofile.openapi.models.media.Schema;
import org.jboss.jandex.ClassInfo;
import org.jboss.jandex.IndexView;
import org.jboss.jandex.Type;
import org.jspecify.annotations.Nullable;

/** Adds to the OpenAPI document, during the build, what its generator cannot see: keys, errors and nullness. */
@OpenApiFilter(stages = OpenApiFilter.RunStage.BUILD)
public record ApiDocument(IndexView index) implements OASFilter {
    @Override
    public void filterOpenAPI(OpenAPI api) {
        for (var path : api.getPaths().getPathItems().entrySet()) {
            RouteGuard.Rule rule = RouteGuard.ruleFor(path.getKey());
            for (var operation : path.getValue().getOperations().values()) {
                if (rule.key() == RouteGuard.Key.ADMIN) {
                    var adminKey = createSecurityRequirement().addScheme("adminKey");
                    operation.security(List.of(createSecurityRequirement(), adminKey));
                } else if (rule.key() == RouteGuard.Key.NONE && !rule.methods().isEmpty()) {
                    operation.security(List.of());
                }
                // A route has one return type, whatever its status.
                var responses = operation.getResponses();
                var content = responses.getAPIResponse("200").getContent();
                responses.getAPIResponses().values().forEach(response -> response.setContent(content));
                String error = path.getKey().startsWith("/v1/messages") ? "AnthropicError" : "Error";
                responses.addAPIResponse("default", createAPIResponse().ref(error));
            }
        }
        Map<String, Schema> schemas = api.getComponents().getSchemas();
        for (var route : index.getAnnotations(Operation.class)) {
            mark(route.target().asMethod().returnType(), schemas);
        }
    }

    /** A record's fields are always written, and may be null where JSpecify says so. */
    private void mark(Type type, Map<String, Schema> schemas) {
        if (type.kind() == Type.Kind.PARAMETERIZED_TYPE) {
            type.asParameterizedType().arguments().forEach(argument -> mark(argument, schemas));
        }
        ClassInfo record = index.getClassByName(type.name());
        Schema schema = record != null && record.isRecord() ? schemas.get(record.simpleName()) : null;
        if (schema == null || schema.getRequired() != null) {
            return;
        }
        for (var field : record.fields()) {
            String name = new SnakeCaseStrategy().translate(field.name());
            Schema value = schema.getProperties().get(name);
            if (value != null) {
                Schema orNull =
                        createSchema().addAnyOf(value).addAnyOf(createSchema().addType(Schema.SchemaType.NULL));
                schema.addRequired(name).addProperty(name, field.hasAnnotation(Nullable.class) ? orNull : value);
                mark(field.type(), schemas);
            }
        }
    }
}
