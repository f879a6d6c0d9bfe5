package dev.headgate.router.api.openai;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.headgate.router.api.http.Field;
import dev.headgate.router.api.pipeline.Output;
import dev.headgate.router.api.pipeline.PreparedRequest;
import java.io.IOException;
import java.util.stream.Stream;

/** The replies of {@code /v1/completions}. */
final class TextWriter extends CompletionWriter {
    TextWriter(Field body, PreparedRequest request) {
        super(body, request, "cmpl-");
    }

    @Override
    String objectName(Part part) {
        return "text_completion";
    }

    @Override
    void writeText(JsonGenerator json, Output output, Part part) throws IOException {
        json.writeStringField("text", output.parts().content());
        writePrompt(json, output, part);
    }

    @Override
    void writeLogprobs(JsonGenerator json, Output output) throws IOException {
        logprobs.writeForCompletions(
                json,
                Stream.concat(output.echoed().stream(), output.tokens().stream())
                        .toList());
    }
}
