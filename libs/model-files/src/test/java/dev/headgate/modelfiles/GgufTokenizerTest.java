package dev.headgate.modelfiles;

import static dev.headgate.modelfiles.TestGguf.FIXTURES;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.Normalizer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class GgufTokenizerTest {
    private static final List<String> FRAGMENTS = List.of(
            " ",
            "  ",
            "     ",
            "\n",
            "\r\n",
            "\t",
            "the",
            "The",
            " gate",
            "ing",
            "isinstance",
            "I'LL",
            "'s",
            "7",
            "2026",
            "3.14",
            "...",
            "(x)",
            "_",
            "é",
            "e\u0301",
            "水門",
            "🌊",
            "Привет",
            "\u00a0",
            "\0",
            "▁",
            "<s>",
            "</s>",
            "<unk>",
            "<0x41>",
            "<|im_start|>",
            "<|im_end|>",
            "<|im_");

    @TempDir
    Path folder;

    @Test
    void sentencePieceEqualsItsTokenizerJson() throws IOException {
        ModelFolder original = TestFolders.with(
                folder,
                Map.of(
                        "config.json",
                        "{\"vocab_size\": 800}",
                        "tokenizer.json",
                        Files.readString(FIXTURES.resolve("sentencepiece.tokenizer.json"))));

        assertSameTokenizer(ModelFolder.local(FIXTURES.resolve("sentencepiece.gguf")), original);
    }

    @Test
    void sentencePieceEqualsTheLibraryThatTrainedIt() {
        JsonNode cases = JsonFiles.readObject(FIXTURES.resolve("sentencepiece.expected.json"))
                .path("tokenizer_cases");
        try (var tokenizer = Tokenizer.load(ModelFolder.local(FIXTURES.resolve("sentencepiece.gguf")))) {
            assertThat(cases).isNotEmpty().allSatisfy(expected -> {
                String text = expected.path("text").textValue();
                int[] ids = JsonFiles.MAPPER.convertValue(expected.path("ids"), int[].class);
                assertThat(tokenizer.encode(text, false)).isEqualTo(ids);
                assertThat(tokenizer.decode(ids)).isEqualTo(text);
            });
            assertThat(tokenizer.encode("", true)).containsExactly(1);
        }
    }

    @Test
    @Tag("download")
    void smolLm2EqualsItsTokenizerJson() {
        ModelFolder original = ModelFolder.resolve(
                "HuggingFaceTB/SmolLM2-135M-Instruct",
                ModelFolder.Contents.WITHOUT_WEIGHTS,
                System.getenv(),
                System.err);
        JsonNode json = JsonFiles.readObject(original.path().resolve("tokenizer.json"));
        String[] tokens = new String[original.config().vocabSize()];
        json.at("/model/vocab").forEachEntry((token, id) -> tokens[id.intValue()] = token);
        var types = new ArrayList<>(Collections.nCopies(tokens.length, 1));
        json.path("added_tokens")
                .forEach(token -> types.set(
                        token.path("id").intValue(), token.path("special").asBoolean() ? 3 : 4));
        List<String> merges =
                json.at("/model/merges").valueStream().map(JsonNode::textValue).toList();

        assertSameTokenizer(
                TestGguf.byteLevel("smollm", List.of(tokens), types, merges).open(folder), original);
    }

    static Stream<Arguments> words() {
        return Stream.of(
                Arguments.of("gpt-2", "camelCase|'|S| 12345|(|x|!|\n|/|a|\u0301|b|\u0301"),
                Arguments.of("smollm", "camelCase|'|S| |1|2|3|4|5|(|x|!|\n|/|a|\u0301|b|\u0301"),
                Arguments.of("llama-bpe", "camelCase|'S| |123|45|(x|!\n|/a|\u0301b|\u0301"),
                Arguments.of("smaug-bpe", "camelCase|'S| |123|45|(x|!\n|/a|\u0301b|\u0301"),
                Arguments.of("qwen2", "camelCase|'S| |1|2|3|4|5|(x|!\n|/\u00e1b|\u0301"),
                Arguments.of("qwen35", "camelCase|'S| |1|2|3|4|5|(x|!\n|/\u00e1b\u0301"),
                Arguments.of("gpt-4o", "camel|Case'S| |123|45|(x|!\n/|a\u0301b\u0301"),
                Arguments.of("tekken", "camel|Case|'S| |1|2|3|4|5|(x|!\n/|a\u0301b\u0301"));
    }

    /** Every run of the text's bytes is a token here, so that each word becomes one. */
    @ParameterizedTest
    @MethodSource("words")
    void eachPreTokenizerCutsItsOwnWords(String pre, String words) {
        String text = "camelCase'S 12345(x!\n/a\u0301b\u0301";
        String spelt = spell(text + Normalizer.normalize(text, Normalizer.Form.NFC));
        var tokens = new LinkedHashSet<String>();
        var merges = new LinkedHashSet<String>();
        for (int start = 0; start < spelt.length(); start++) {
            for (int end = start + 1; end <= Math.min(spelt.length(), start + 16); end++) {
                tokens.add(spelt.substring(start, end));
                for (int cut = start + 1; cut < end; cut++) {
                    merges.add(spelt.substring(start, cut) + " " + spelt.substring(cut, end));
                }
            }
        }
        TestGguf file = TestGguf.byteLevel(
                pre, List.copyOf(tokens), Collections.nCopies(tokens.size(), 1), List.copyOf(merges));

        try (var tokenizer = Tokenizer.load(file.open(folder))) {
            assertThat(Arrays.stream(tokenizer.encode(text, true))
                            .mapToObj(id -> new String(tokenizer.tokenBytes(id), UTF_8))
                            .collect(Collectors.joining("|")))
                    .isEqualTo(words);
        }
    }

    @Test
    void llama3AddsBosAndTakesWholeWordsUnlessTheFileSaysOtherwise() {
        TestGguf file = TestGguf.byteLevel("llama-bpe", List.of("<b>", "a", "b", "ab"), List.of(3, 1, 1, 1), List.of())
                .with("tokenizer.ggml.bos_token_id", 0);

        assertThat(encode(file, "ab")).containsExactly(0, 3);
        assertThat(encode(file.with("tokenizer.ggml.add_bos_token", false), "ab"))
                .containsExactly(3);
        assertThat(encode(file.with("tokenizer.ggml.pre", "qwen2"), "ab")).containsExactly(1, 2);
    }

    @Test
    void sentencePieceMayLackTheLeadingSpaceAndItsScores() {
        TestGguf file = new TestGguf(6)
                .with("tokenizer.ggml.model", "llama")
                .with("tokenizer.ggml.tokens", List.of("▁", "a", "b", "c", "ab", "bc"))
                .with("tokenizer.ggml.token_type", Collections.nCopies(6, 1))
                .with("tokenizer.ggml.scores", List.of(0f, 0f, 0f, 0f, -2f, -1f));

        assertThat(encode(file, "abc")).containsExactly(0, 1, 5);
        assertThat(encode(file.with("tokenizer.ggml.add_space_prefix", false), "abc"))
                .containsExactly(1, 5);
        assertThat(encode(file.with("tokenizer.ggml.scores", Collections.nCopies(6, -1000f)), "abc"))
                .containsExactly(4, 3);
    }

    @Test
    void typesSayWhichTokensAreTextAndWhichEndAReply() {
        ModelFolder model = TestGguf.byteLevel(
                        "qwen2",
                        List.of("</s>", "<eot>", "<|im_end|>", "<note>", "[PAD4]"),
                        List.of(1, 3, 3, 4, 5),
                        List.of())
                .with("tokenizer.ggml.eot_token_id", 1)
                .with("tokenizer.ggml.eom_token_id", -1)
                .open(folder);

        assertThat(model.config().eosTokenIds()).containsExactly(1, 2);
        try (var tokenizer = Tokenizer.load(model)) {
            assertThat(tokenizer.encode("<note><eot>", true)).containsExactly(3, 1);
            assertThat(tokenizer.decode(new int[] {0, 1, 2, 3, 4})).isEqualTo("</s><note>");
        }
    }

    private int[] encode(TestGguf file, String text) {
        try (var tokenizer = Tokenizer.load(file.open(folder))) {
            return tokenizer.encode(text, true);
        }
    }

    static void assertSameTokenizer(ModelFolder converted, ModelFolder original) {
        assertThat(Tokenizer.textOfTokens(converted).toArray())
                .isEqualTo(Tokenizer.textOfTokens(original).toArray());
        var random = new Random(1);
        int vocabulary = original.config().vocabSize();
        try (var actual = Tokenizer.load(converted);
                var expected = Tokenizer.load(original)) {
            for (int round = 0; round < 2000; round++) {
                int[] someIds = random.ints(12, 0, vocabulary).toArray();
                String text = round % 2 == 0
                        ? expected.decodeAll(someIds)
                        : random.ints(12, 0, FRAGMENTS.size())
                                .mapToObj(FRAGMENTS::get)
                                .collect(Collectors.joining());
                int[] ids = expected.encode(text, true);
                assertThat(actual.encode(text, true)).as(text).isEqualTo(ids);
                assertThat(actual.decode(ids)).isEqualTo(expected.decode(ids));
                assertThat(actual.decodeAll(someIds)).isEqualTo(expected.decodeAll(someIds));
            }
        }
    }

    /** In the alphabet of byte-level vocabularies. */
    private static String spell(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        var alphabet = new TokenSpelling.ByteLevel();
        return IntStream.range(0, bytes.length)
                .mapToObj(at -> IntStream.range(0x21, 512)
                        .mapToObj(Character::toString)
                        .filter(letter -> Arrays.equals(alphabet.bytes(letter), new byte[] {bytes[at]}))
                        .findFirst()
                        .orElseThrow())
                .collect(Collectors.joining());
    }
}
