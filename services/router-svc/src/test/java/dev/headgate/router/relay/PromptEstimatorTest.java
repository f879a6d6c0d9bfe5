package dev.headgate.router.relay;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PromptEstimatorTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            {'type': 'image_url', 'image_url': {'url': 'data:image/png;base64,AAAA'}} | 1
            {'type': 'input_image', 'image_url': 'https://example.com/a.png'}         | 1
            {'type': 'image', 'source': {'type': 'base64', 'data': 'AAAA'}}           | 1
            {'type': 'input_audio', 'input_audio': {'data': 'AAAA'}}                  | 1
            {'type': 'document', 'source': {'type': 'text', 'data': 'Some words'}}    | 0
            {'type': 'tool_use', 'input': {'url': 'x', 'data': 'y', 'source': 'z'}}   | 0
            """)
    void onlyMediaCountAsAThousandTokensAndNotAsText(String part, int media) {
        JsonNode body = Trees.parse(("{'messages': [{'content': [" + part + "]}]}")
                .replace('\'', '"')
                .getBytes(UTF_8));

        PromptEstimator.Estimate estimate = new PromptEstimator().estimate(EngineRoute.CHAT, body, 10_000);

        assertThat(estimate.textTokens()).isBetween(1L, 50L);
        assertThat(estimate.ids().length - estimate.textTokens()).isEqualTo(1000L * media);
    }
}
