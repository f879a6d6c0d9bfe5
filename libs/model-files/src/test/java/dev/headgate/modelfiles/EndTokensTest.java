package dev.headgate.modelfiles;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EndTokensTest {
    private static final Path FIXTURE = TestFolders.fixture("qwen2").path();

    @TempDir
    Path folder;

    /** Token 0 is {@code <|endoftext|>}, and the template ends a turn with 2, which is {@code <|im_end|>}. */
    @ParameterizedTest
    @CsvSource(delimiter = ';', textBlock = """
            [2, 0]   ; <|im_end|>    ; [2, 0] ;
            null     ; <|im_end|>    ; [2]    ;
            0        ; <|im_end|>    ; [0, 2] ; eos_token is <|im_end|> (2), but eos_token_id is [0]
            0        ; <|endoftext|> ; [0]    ; ends a turn with <|im_end|>, which does not end a reply
            [2, 999] ; <|im_end|>    ; [2]    ; 999 is beyond vocab_size
            2        ; </s>          ; [2]    ; </s>, is not in the model's vocabulary
            """)
    void aReplyEndsAtWhatAnyFileNames(String configured, String eosToken, String ids, String warning)
            throws IOException {
        Files.copy(FIXTURE.resolve("tokenizer.json"), folder.resolve("tokenizer.json"));
        String config = "{\"vocab_size\": 512, \"eos_token_id\": " + configured + "}";
        ModelFolder model = TestFolders.with(
                folder,
                Map.of(
                        "config.json",
                        config,
                        "generation_config.json",
                        config,
                        "tokenizer_config.json",
                        Files.readString(FIXTURE.resolve("tokenizer_config.json"))
                                .replace("\"<|im_end|>\"", "\"" + eosToken + "\"")));
        List<String> warnings = new ArrayList<>();

        try (var tokenizer = Tokenizer.load(model)) {
            assertThat(Arrays.toString(EndTokens.of(model, tokenizer, ChatTemplate.load(model), warnings::add)))
                    .isEqualTo(ids);
        }
        assertThat(warnings).hasSize(warning == null ? 0 : 1).allMatch(line -> line.contains(warning));
    }
}
