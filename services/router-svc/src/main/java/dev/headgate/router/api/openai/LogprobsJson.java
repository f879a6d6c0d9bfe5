package dev.headgate.router.api.openai;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.headgate.modelfiles.Tokenizer;
import dev.headgate.protocol.message.Token;
import dev.headgate.router.api.pipeline.Output.PlacedToken;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Writes the value of a choice's {@code logprobs}, in either of OpenAI's two shapes, and vLLM's {@code prompt_logprobs}. */
public final class LogprobsJson {
    /** OpenAI's stand-in for an impossible token. JSON has no infinity. */
    private static final float IMPOSSIBLE = -9999;

    private static final HexFormat ESCAPED_BYTES = HexFormat.of().withPrefix("\\x");

    private final Tokenizer tokenizer;
    private final boolean spellAsIds;

    LogprobsJson(Tokenizer tokenizer, boolean spellAsIds) {
        this.tokenizer = tokenizer;
        this.spellAsIds = spellAsIds;
    }

    void writeForChat(JsonGenerator json, List<PlacedToken> tokens) throws IOException {
        json.writeStartObject();
        json.writeArrayFieldStart("content");
        for (PlacedToken placed : tokens) {
            Token.Logprobs logprobs = logprobs(placed);
            json.writeStartObject();
            writeEntry(json, placed.token().id(), logprobs.chosen());
            json.writeArrayFieldStart("top_logprobs");
            for (int rank = 0; rank < logprobs.topIds().length; rank++) {
                json.writeStartObject();
                writeEntry(json, logprobs.topIds()[rank], logprobs.topValues()[rank]);
                json.writeEndObject();
            }
            json.writeEndArray();
            json.writeEndObject();
        }
        json.writeEndArray();
        json.writeNullField("refusal");
        json.writeEndObject();
    }

    private void writeEntry(JsonGenerator json, int id, float logprob) throws IOException {
        json.writeStringField("token", spell(id));
        json.writeNumberField("logprob", finite(logprob));
        json.writeArrayFieldStart("bytes");
        for (byte b : tokenizer.tokenBytes(id)) {
            json.writeNumber(Byte.toUnsignedInt(b));
        }
        json.writeEndArray();
    }

    void writeForCompletions(JsonGenerator json, List<PlacedToken> tokens) throws IOException {
        json.writeStartObject();
        json.writeArrayFieldStart("tokens");
        for (PlacedToken placed : tokens) {
            json.writeString(spell(placed.token().id()));
        }
        json.writeEndArray();
        json.writeArrayFieldStart("token_logprobs");
        for (PlacedToken placed : tokens) {
            // Nothing predicts the first token of an echoed prompt.
            if (placed.token().logprobs() == null) {
                json.writeNull();
            } else {
                json.writeNumber(finite(logprobs(placed).chosen()));
            }
        }
        json.writeEndArray();
        json.writeArrayFieldStart("top_logprobs");
        for (PlacedToken placed : tokens) {
            if (placed.token().logprobs() == null) {
                json.writeNull();
            } else {
                writeAlternatives(json, placed.token().id(), logprobs(placed));
            }
        }
        json.writeEndArray();
        json.writeArrayFieldStart("text_offset");
        for (PlacedToken placed : tokens) {
            json.writeNumber(placed.textOffset());
        }
        json.writeEndArray();
        json.writeEndObject();
    }

    /** @param tokens all but the first, which nothing predicts */
    void writeForPrompt(JsonGenerator json, List<Token> tokens) throws IOException {
        json.writeStartArray();
        json.writeNull();
        for (Token token : tokens) {
            Token.Logprobs logprobs = requireNonNull(token.logprobs());
            int[] ids = logprobs.topIds();
            json.writeStartObject();
            if (IntStream.of(ids).noneMatch(id -> id == token.id())) {
                writeRanked(json, token.id(), logprobs.chosen(), null);
            }
            for (int place = 0; place < ids.length; place++) {
                writeRanked(json, ids[place], logprobs.topValues()[place], place + 1);
            }
            json.writeEndObject();
        }
        json.writeEndArray();
    }

    private void writeRanked(JsonGenerator json, int id, float logprob, @Nullable Integer rank) throws IOException {
        json.writeObjectFieldStart(Integer.toString(id));
        json.writeNumberField("logprob", finite(logprob));
        json.writePOJOField("rank", rank);
        json.writeStringField("decoded_token", spell(id));
        json.writeEndObject();
    }

    /** A map by spelling, which always has the chosen token. A token whose spelling is taken goes by its id. */
    private void writeAlternatives(JsonGenerator json, int chosenId, Token.Logprobs logprobs) throws IOException {
        String chosen = spell(chosenId);
        Set<String> taken = new HashSet<>(List.of(chosen));
        boolean chosenListed = false;
        json.writeStartObject();
        for (int rank = 0; rank < logprobs.topIds().length; rank++) {
            int id = logprobs.topIds()[rank];
            String spelling = spell(id);
            String key = id == chosenId || taken.add(spelling) ? spelling : spellId(id);
            json.writeNumberField(key, finite(logprobs.topValues()[rank]));
            chosenListed |= id == chosenId;
        }
        if (!chosenListed) {
            json.writeNumberField(chosen, finite(logprobs.chosen()));
        }
        json.writeEndObject();
    }

    private String spell(int id) {
        byte[] bytes = tokenizer.tokenBytes(id);
        if (spellAsIds || bytes.length == 0) {
            return spellId(id);
        }
        String text = new String(bytes, UTF_8);
        boolean isWholeCharacters = Arrays.equals(text.getBytes(UTF_8), bytes);
        return isWholeCharacters ? text : "bytes:" + ESCAPED_BYTES.formatHex(bytes);
    }

    private static String spellId(int id) {
        return "token_id:" + id;
    }

    private static Token.Logprobs logprobs(PlacedToken placed) {
        return requireNonNull(placed.token().logprobs(), "a token lacks the logprobs that were asked for");
    }

    public static float finite(float logprob) {
        return Float.isFinite(logprob) ? logprob : IMPOSSIBLE;
    }
}
