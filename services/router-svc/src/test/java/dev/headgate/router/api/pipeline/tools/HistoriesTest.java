package dev.headgate.router.api.pipeline.tools;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What some families' templates need of an agent's history. */
class HistoriesTest {
    private static List<Map<String, Object>> twoCallsAndTheirResults() {
        return Stream.<Map<String, Object>>of(
                        Map.of("role", "user", "content", "Go"),
                        Map.of(
                                "role",
                                "assistant",
                                "content",
                                "Let me.",
                                "tool_calls",
                                List.of(Map.of("id", "a"), Map.of("id", "b"))),
                        Map.of("role", "tool", "content", "2", "tool_call_id", "b"),
                        Map.of("role", "tool", "content", "1", "tool_call_id", "a"))
                .<Map<String, Object>>map(HashMap::new)
                .toList();
    }

    @Test
    void gptOssGetsEachCallBeforeItsOwnResult() {
        assertThat(new HarmonyCalls().adapt(twoCallsAndTheirResults()))
                .map(turn -> turn.get("content") + " " + turn.getOrDefault("tool_calls", ""))
                .containsExactly("Go ", " [{id=b}]", "2 ", "Let me. [{id=a}]", "1 ");
    }

    @Test
    void gptOssGetsStringsWhereItsTemplateNeedsThem() {
        Object tools = List.of(Map.of(
                "function",
                Map.of("parameters", Map.of("properties", Map.of("n", Map.of("enum", List.of(1L), "default", 1L))))));
        JsonNode function = new JsonMapper()
                .valueToTree(new HarmonyCalls().adaptTools(tools))
                .at("/0/function");

        assertThat(function.path("description").textValue()).isEmpty();
        assertThat(function.at("/parameters/properties/n/default").textValue()).isEqualTo("1");
    }

    @Test
    void gemmasTurnStaysOpenAfterAResult() {
        assertThat(new GemmaCalls().adapt(twoCallsAndTheirResults()).get(1))
                .containsEntry("content", "")
                .containsEntry("reasoning_content", "Let me.");
    }

    @Test
    void mistralGetsIdsOfNineCharacters() {
        var format = new MistralCalls(MistralCalls.Style.LIST);
        assertThat(format.idInHistory("call_1")).matches("[0-9a-f]{9}").isNotEqualTo(format.idInHistory("call_2"));
    }
}
