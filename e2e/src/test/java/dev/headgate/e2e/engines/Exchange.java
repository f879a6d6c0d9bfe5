package dev.headgate.e2e.engines;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.e2e.harness.Json;
import io.vertx.core.Future;
import io.vertx.core.http.HttpServerResponse;
import java.util.concurrent.CompletableFuture;

/** A request and its response, for a thread that may block. What is written after a disconnect is dropped. */
final class Exchange {
    final Received request;
    final CompletableFuture<Void> disconnected = new CompletableFuture<>();

    private final HttpServerResponse response;

    Exchange(Received request, HttpServerResponse response) {
        this.request = request;
        this.response = response;
        response.closeHandler(_ -> disconnected.complete(null));
    }

    JsonNode body() {
        try {
            JsonNode body = Json.MAPPER.readTree(request.body());
            Failure.require(body.isObject(), "Input should be a valid dictionary or object to extract fields from");
            return body;
        } catch (JsonProcessingException e) {
            throw Failure.violation(400, "JSON decode error");
        }
    }

    void json(int status, JsonNode body) {
        send(status, "application/json", body.toString());
    }

    void text(int status, String body) {
        send(status, "text/plain; charset=utf-8", body);
    }

    private void send(int status, String type, String body) {
        await(response.setStatusCode(status).putHeader("content-type", type).end(body));
    }

    /** Sends the 200 of a stream, unless it has been sent. */
    void open() {
        if (!response.headWritten()) {
            response.setChunked(true).putHeader("content-type", "text/event-stream; charset=utf-8");
            await(response.write(""));
        }
    }

    void data(Object data) {
        write("data: " + data + "\n\n");
    }

    /** An event that is named after its {@code type}. */
    void event(JsonNode data) {
        write("event: " + data.required("type").textValue() + "\ndata: " + data + "\n\n");
    }

    private void write(String text) {
        open();
        await(response.write(text));
    }

    void end() {
        await(response.end());
    }

    private static void await(Future<Void> write) {
        write.otherwiseEmpty().toCompletionStage().toCompletableFuture().join();
    }
}
