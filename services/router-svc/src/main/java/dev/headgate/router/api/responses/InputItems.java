package dev.headgate.router.api.responses;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.headgate.router.api.http.ApiError;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.translation.ChatBody;
import dev.headgate.router.relay.Trees;
import dev.headgate.router.request.Tenant;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A request's whole input: the items of the response that it goes on from, then its own, with references looked up. */
final class InputItems {
    /** A small request can name much that is stored. */
    private static final int MAX_RECALLED_BYTES = 32 << 20;

    private final ResponseStore store;
    private final Tenant tenant;
    private final List<Field> items = new ArrayList<>();
    private long recalledBytes;

    InputItems(Field body, ResponseStore store, Tenant tenant) {
        this.store = store;
        this.tenant = tenant;
        Field previous = body.get("previous_response_id");
        if (previous.isPresent()) {
            ResponseStore.Stored earlier = store.get(tenant, previous.text())
                    .orElseThrow(() ->
                            notFound("previous_response_not_found", previous.path(), "response", previous.text()));
            recall(previous, earlier.input()).forEach(item -> items.add(new Field(previous.path(), item)));
            earlier.output().values().forEach(item -> items.add(new Field(previous.path(), recall(previous, item))));
        }
        Field input = body.get("input");
        if (input.value().isTextual()) {
            items.add(new Field(input.path(), Trees.object().put("role", "user").put("content", input.text())));
        } else if (input.value().isArray()) {
            input.list(ChatBody.MAX_LIST_ENTRIES).forEach(item -> items.add(resolved(item)));
        } else if (input.isPresent() || !previous.isPresent()) {
            throw input.wrongType("a string or a list of items");
        }
    }

    List<Field> items() {
        return items;
    }

    /** Whether any came from the store. */
    boolean hasRecalled() {
        return recalledBytes > 0;
    }

    long recalledBytes() {
        return recalledBytes;
    }

    ArrayNode json() {
        return JsonNodeFactory.instance
                .arrayNode()
                .addAll(items.stream().map(Field::value).toList());
    }

    private Field resolved(Field item) {
        JsonNode value = item.object().value();
        boolean isReference = value.hasNonNull("type")
                ? value.get("type").asText().equals("item_reference")
                : value.has("id") && !value.has("role");
        if (!isReference) {
            return item;
        }
        Field id = item.get("id");
        byte[] stored = store.item(tenant, id.text())
                .orElseThrow(() -> notFound("item_not_found", id.path(), "item", id.text()));
        return new Field(item.path(), recall(id, stored));
    }

    private JsonNode recall(Field source, byte[] json) {
        recalledBytes += json.length;
        if (recalledBytes > MAX_RECALLED_BYTES) {
            throw source.invalid(
                    "brings the stored items of this request to over " + (MAX_RECALLED_BYTES >> 20) + " MiB");
        }
        return Trees.parse(json);
    }

    /** The same for another tenant's, so that nobody learns which ids exist. */
    static ApiError notFound(String code, @Nullable String param, String kind, String id) {
        String message =
                "There is no %s '%s'. It was not stored, has expired or been deleted, or belongs to another router."
                        .formatted(kind, Field.shorten(id));
        return new ApiError(404, code, param, message, null);
    }
}
