package dev.headgate.e2e.harness;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.List;

/** One answer of {@code /explain}. */
public record Explained(
        String cause,
        boolean ongoing,
        String summary,
        List<String> evidence,
        List<String> advice,
        List<Stage> timeline) {
    public record Stage(String stage, double durationMs, int attempt, String fault) {}

    /** The cluster since that moment. */
    public static Explained since(long nanos, Endpoint router) {
        return at(
                "/explain?since=" + Duration.ofNanos(System.nanoTime() - nanos).toMillis() + "ms", router);
    }

    public static Explained request(String id, Endpoint router) {
        return at("/explain/" + id, router);
    }

    private static Explained at(String path, Endpoint router) {
        Response response = router.get(path);
        assertThat(response.status()).as(response::body).isEqualTo(200);
        return Json.MAPPER.convertValue(response.json(), Explained.class);
    }

    public String text() {
        return summary + "\n" + String.join("\n", evidence) + "\n" + String.join("\n", advice);
    }
}
