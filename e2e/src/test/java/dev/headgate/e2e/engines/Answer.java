package dev.headgate.e2e.engines;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Endpoint;
import dev.headgate.e2e.harness.Json;
import dev.headgate.e2e.harness.Response;
import java.util.List;
import java.util.stream.Stream;

/**
 * A 200 from any engine and any route that generates.
 *
 * @param parts the body, or a stream's events without {@code [DONE]}
 */
public record Answer(List<JsonNode> parts) {
    /** Posts a {@link Wire#json} template, and returns at once. */
    public static Call post(Endpoint endpoint, String path, String template, Object... values) {
        return endpoint.post(path, Wire.json(template, values).toString());
    }

    public static Answer of(Call call) {
        Response response = call.response();
        assertThat(response.status()).as(response::body).isEqualTo(200);
        if (!response.headers().firstValue("content-type").orElseThrow().startsWith("text/event-stream")) {
            return new Answer(List.of(response.json()));
        }
        return new Answer(call.events().stream()
                .filter(event -> !event.equals("[DONE]"))
                .map(Json::parse)
                .toList());
    }

    public JsonNode last() {
        return parts.getLast();
    }

    public String text() {
        return text(0);
    }

    public String text(int choice) {
        if (last().isArray()) {
            return last().required(choice).required("text").textValue();
        }
        if (last().has("meta_info")) {
            return parts.reversed().stream()
                    .filter(output -> output.path("index").asInt() == choice)
                    .map(output -> output.required("text").textValue())
                    .findFirst()
                    .orElseThrow();
        }
        return ofChoice(choice, "/text", "/delta/content", "/message/content")
                + join(parts.stream(), "/delta", "/output/0/content/0/text", "/delta/text", "/content/0/text");
    }

    /** The arguments of the first tool call. */
    public String arguments() {
        return ofChoice(0, "/delta/tool_calls/0/function/arguments", "/message/tool_calls/0/function/arguments");
    }

    /** That of a completion or a chat, or an empty string if it has none. */
    public String finishReason() {
        return ofChoice(0, "/finish_reason");
    }

    private String ofChoice(int index, String... pointers) {
        return join(
                parts.stream()
                        .flatMap(part -> part.path("choices").valueStream())
                        .filter(choice -> choice.path("index").asInt() == index),
                pointers);
    }

    private static String join(Stream<JsonNode> nodes, String... pointers) {
        return nodes.flatMap(node -> Stream.of(pointers).map(node::at))
                .filter(JsonNode::isTextual)
                .map(JsonNode::textValue)
                .collect(joining());
    }
}
