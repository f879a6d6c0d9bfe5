package dev.headgate.router.api.pipeline;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class AlternatingTurnsTest {
    @Test
    void everyWordStaysAndTheRolesAlternate() {
        List<Map<String, Object>> turns = Stream.of(
                        "system a",
                        "system b",
                        "user c",
                        "user d",
                        "assistant e",
                        "tool f",
                        "tool g",
                        "system h",
                        "user i")
                .map(turn -> Map.<String, Object>of("role", turn.split(" ", 2)[0], "content", turn.split(" ", 2)[1]))
                .toList();

        assertThat(AlternatingTurns.of(turns))
                .map(turn -> turn.get("role") + " " + turn.get("content"))
                .containsExactly(
                        "system a\n\nb",
                        "user c\n\nd",
                        "assistant e",
                        "tool f",
                        "tool g",
                        "assistant Noted.",
                        "user h\n\ni");
    }
}
