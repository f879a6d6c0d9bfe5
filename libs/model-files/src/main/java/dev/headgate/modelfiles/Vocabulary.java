package dev.headgate.modelfiles;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.filter.FilteringParserDelegate;
import com.fasterxml.jackson.core.filter.TokenFilter;
import com.fasterxml.jackson.databind.JsonNode;
import dev.headgate.modelfiles.gguf.GgufTokenizer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The bytes of every token. Decoding reads this table, so it costs no native call. Immutable once parsed. */
final class Vocabulary {
    private static final int MAX_TOKENS = 1 << 22;
    private static final byte[] NO_BYTES = {};

    /** Tokenizers differ in whether they call these special. A reply is parsed by them, so they are always text. */
    private static final Set<String> REPLY_MARKUP = Set.of(
            "<think>",
            "</think>",
            "<tool_call>",
            "</tool_call>",
            "｜DSML｜",
            "<|channel>",
            "<channel|>",
            "<|tool_call>",
            "<tool_call|>",
            "<|\"|>",
            "[THINK]",
            "[/THINK]",
            "[TOOL_CALLS]",
            "[CALL_ID]",
            "[ARGS]");

    /** The same in gpt-oss, but they also frame its turns, so no message may spell them. */
    private static final Set<String> CHANNEL_MARKUP =
            Set.of("<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>");

    private final Path file;
    private final TokenSpelling spelling;
    private final List<byte[]> bytesById = new ArrayList<>();
    private final BitSet special = new BitSet();
    private final List<String> specialSpellings = new ArrayList<>();
    private final List<String> markupSpellings = new ArrayList<>();

    private Vocabulary(Path file, TokenSpelling spelling) {
        this.file = file;
        this.spelling = spelling;
    }

    static Vocabulary parse(Path file, String json) {
        JsonNode root = parseWithoutMerges(file, json);
        var vocabulary = new Vocabulary(file, TokenSpelling.of(file, root.path("decoder")));
        vocabulary.addModelTokens(root.path("model").path("vocab"));
        vocabulary.addAddedTokens(root.path("added_tokens"));
        return vocabulary;
    }

    static Vocabulary of(Path file, GgufTokenizer tokenizer) {
        JsonNode decoding = tokenizer.decoding();
        var vocabulary = new Vocabulary(file, TokenSpelling.of(file, decoding.path("decoder")));
        tokenizer.tokens().forEach(token -> vocabulary.bytesById.add(vocabulary.spelling.bytes(token)));
        vocabulary.addAddedTokens(decoding.path("added_tokens"));
        return vocabulary;
    }

    /** Shared, not copied. Empty for an unknown id. */
    byte[] bytes(int id) {
        return id >= 0 && id < bytesById.size() ? bytesById.get(id) : NO_BYTES;
    }

    /** Whether the token appears in decoded text. */
    boolean isText(int id) {
        return bytes(id).length > 0 && !special.get(id);
    }

    List<String> specialSpellings() {
        return specialSpellings;
    }

    /** Of the added tokens that appear in text, and that give it structure. */
    List<String> markupSpellings() {
        return markupSpellings;
    }

    boolean isByteLevel() {
        return spelling instanceof TokenSpelling.ByteLevel;
    }

    boolean dropsLeadingSpace() {
        return spelling instanceof TokenSpelling.SentencePiece pieces && pieces.dropsLeadingSpace();
    }

    /** BPE maps tokens to ids; Unigram lists [token, score] pairs in id order. */
    private void addModelTokens(JsonNode vocab) {
        if (vocab.isEmpty()) {
            throw JsonFiles.damaged(file, "it has no model.vocab");
        }
        if (vocab.isObject()) {
            vocab.forEachEntry((token, id) -> put(id.asInt(-1), spelling.bytes(token)));
        } else {
            for (int id = 0; id < vocab.size(); id++) {
                put(id, spelling.bytes(vocab.path(id).path(0).asText()));
            }
        }
    }

    private void addAddedTokens(JsonNode tokens) {
        boolean hasChannels = tokens.valueStream()
                .anyMatch(token -> token.path("content").asText().equals("<|channel|>"));
        tokens.forEach(token -> addAddedToken(token, hasChannels));
    }

    private void addAddedToken(JsonNode token, boolean hasChannels) {
        int id = token.path("id").asInt(-1);
        String content = token.path("content").asText();
        boolean frames = hasChannels && CHANNEL_MARKUP.contains(content);
        boolean isSpecial = token.path("special").asBoolean() && !REPLY_MARKUP.contains(content) && !frames;
        if (isSpecial || frames) {
            specialSpellings.add(content);
        } else if (REPLY_MARKUP.contains(content) || (content.startsWith("<") && content.endsWith(">"))) {
            markupSpellings.add(content);
        }
        put(id, isSpecial ? content.getBytes(UTF_8) : spelling.bytes(content));
        special.set(id, isSpecial);
    }

    private void put(int id, byte[] bytes) {
        if (id < 0 || id >= MAX_TOKENS) {
            throw JsonFiles.damaged(file, "it has a token id outside 0 to " + MAX_TOKENS);
        }
        while (bytesById.size() <= id) {
            bytesById.add(NO_BYTES);
        }
        bytesById.set(id, bytes);
    }

    /** The merges are most of the file, and only the encoder needs them. */
    private static JsonNode parseWithoutMerges(Path file, String json) {
        try (JsonParser parser = new FilteringParserDelegate(
                JsonFiles.MAPPER.createParser(json),
                new SkipMerges(),
                TokenFilter.Inclusion.INCLUDE_ALL_AND_PATH,
                true)) {
            if (parser.nextToken() != JsonToken.START_OBJECT) {
                throw JsonFiles.damaged(file, "it does not describe a tokenizer");
            }
            return JsonFiles.MAPPER.readTree(parser);
        } catch (IOException e) {
            throw JsonFiles.unreadable(file, e);
        }
    }

    private static final class SkipMerges extends TokenFilter {
        @Override
        public @Nullable TokenFilter includeProperty(String name) {
            return switch (name) {
                case "model" -> this;
                case "merges" -> null;
                default -> TokenFilter.INCLUDE_ALL;
            };
        }
    }
}
