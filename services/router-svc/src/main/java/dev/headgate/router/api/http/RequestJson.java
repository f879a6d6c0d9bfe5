package dev.headgate.router.api.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.exc.StreamConstraintsException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.IOException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Reads a request body as exactly one JSON object, of bounded depth and size. */
public final class RequestJson {
    private static final int MAX_DEPTH = 64;
    private static final int MAX_KEY_CHARS = 1000;
    private static final int MAX_NUMBER_CHARS = 100;

    /** Room for a prompt of 2^20 ids. A tree takes far more memory than its text, so the body limit is not enough. */
    private static final int MAX_ELEMENTS = 1_250_000;

    private static final ObjectReader READER = new JsonMapper(JsonFactory.builder()
                    .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
                    .disable(JsonFactory.Feature.INTERN_FIELD_NAMES)
                    .streamReadConstraints(StreamReadConstraints.builder()
                            .maxNestingDepth(MAX_DEPTH)
                            .maxNameLength(MAX_KEY_CHARS)
                            .maxNumberLength(MAX_NUMBER_CHARS)
                            .maxStringLength(Integer.MAX_VALUE)
                            .maxTokenCount(MAX_ELEMENTS)
                            .build())
                    .build())
            .reader();

    private RequestJson() {}

    public static Field parse(byte[] body) {
        try (JsonParser parser = READER.createParser(body)) {
            try {
                return Field.root(readObject(parser));
            } catch (JsonProcessingException e) {
                throw explain(e, parser, body);
            }
        } catch (IOException _) {
            throw invalid(null, "The request body is not text in UTF-8.");
        }
    }

    /** A field whose string is the text of a JSON object. */
    public static Field parseEmbedded(Field text) {
        byte[] bytes = text.text().getBytes(UTF_8);
        try {
            return new Field(text.path(), parse(bytes).value());
        } catch (ApiError _) {
            throw text.invalid("must hold one JSON object");
        }
    }

    private static JsonNode readObject(JsonParser parser) throws IOException {
        if (parser.nextToken() != JsonToken.START_OBJECT) {
            throw invalid(null, "The request body must be a JSON object.");
        }
        JsonNode object = READER.readTree(parser);
        if (parser.nextToken() != null) {
            throw invalid(null, "The request body goes on after its JSON object.");
        }
        return object;
    }

    /** In our own words, because Jackson's quote the body and name its settings. */
    private static ApiError explain(JsonProcessingException e, JsonParser parser, byte[] body) {
        String problem = "is not valid JSON";
        if (e instanceof StreamConstraintsException) {
            problem = "passes a limit (%d levels, %d elements, %d characters in a key, %d in a number)"
                    .formatted(MAX_DEPTH, MAX_ELEMENTS, MAX_KEY_CHARS, MAX_NUMBER_CHARS);
        } else if (String.valueOf(e.getOriginalMessage()).startsWith("Duplicate field")) {
            problem = "repeats a key";
        } else if (!isUtf8(body)) {
            problem = "must be text in UTF-8, and is not,";
        }
        JsonLocation at = parser.currentLocation();
        return invalid(
                topLevelKey(parser),
                "The request body %s at line %d, column %d.".formatted(problem, at.getLineNr(), at.getColumnNr()));
    }

    private static boolean isUtf8(byte[] body) {
        return Arrays.equals(new String(body, UTF_8).getBytes(UTF_8), body);
    }

    private static @Nullable String topLevelKey(JsonParser parser) {
        var context = parser.getParsingContext();
        while (context.getNestingDepth() > 1) {
            context = context.getParent();
        }
        String key = context.getCurrentName();
        return key == null ? null : Field.shorten(key);
    }

    private static ApiError invalid(@Nullable String param, String message) {
        return ApiError.badRequest("invalid_json", param, message);
    }
}
