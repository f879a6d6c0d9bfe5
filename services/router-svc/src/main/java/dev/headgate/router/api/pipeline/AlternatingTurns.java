package dev.headgate.router.api.pipeline;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Fits an agent's history to the templates that take one system message, and then the user and the assistant in turn. */
final class AlternatingTurns {
    /** Stands between a tool's result and the user's next words. */
    private static final Map<String, Object> BRIDGE = Map.of("role", "assistant", "content", "Noted.");

    private AlternatingTurns() {}

    static List<Map<String, Object>> of(List<Map<String, Object>> turns) {
        List<Map<String, Object>> fitted = new ArrayList<>();
        for (Map<String, Object> given : turns) {
            Map<String, Object> turn = new HashMap<>(given);
            Map<String, Object> last = fitted.isEmpty() ? turn : fitted.getLast();
            if (is(turn, "system") && !is(last, "system")) {
                turn.put("role", "user");
            }
            if (is(turn, "user") && is(last, "tool")) {
                fitted.add(BRIDGE);
            }
            boolean repeats = !fitted.isEmpty()
                    && Objects.equals(last.get("role"), turn.get("role"))
                    && !is(turn, "tool")
                    && !last.containsKey("tool_calls");
            if (repeats) {
                turn.put("content", fitted.removeLast().get("content") + "\n\n" + turn.get("content"));
            }
            fitted.add(turn);
        }
        return fitted;
    }

    private static boolean is(Map<String, Object> turn, String role) {
        return role.equals(turn.get("role"));
    }
}
