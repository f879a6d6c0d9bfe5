package dev.headgate.router;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.launch.Units;
import dev.headgate.protocol.net.Loop;
import dev.headgate.router.AdminGate.Answer;
import dev.headgate.router.access.KeyCheck;
import dev.headgate.router.dispatch.Dispatcher;
import dev.headgate.router.explain.Flight;
import dev.headgate.router.explain.Recorder;
import dev.headgate.router.explain.Sample;
import dev.headgate.router.explain.Tally;
import dev.headgate.router.openai.ApiError;
import dev.headgate.router.openai.SmallBody;
import io.vertx.core.Future;
import io.vertx.ext.web.Router;
import io.vertx.ext.web.RoutingContext;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** {@code /explain} and {@code /history}, which read the flight recorder away from the event loops. */
record ExplainRoutes(Recorder recorder, Dispatcher dispatcher, Loop loop, KeyCheck keyCheck) {
    private static final Duration DEFAULT_SPAN = Duration.ofMinutes(10);
    private static final int MOST_POINTS = 300;
    private static final int LATEST_REQUESTS = 25;
    private static final Pattern REQUEST_ID = Pattern.compile("(?:chatcmpl-|cmpl-)?([0-9a-f]{32})");
    private static final ObjectMapper JSON = JsonMapper.builder()
            .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
            .build();

    void register(Router router) {
        var gate = new AdminGate(router, keyCheck);
        gate.route(
                "/explain",
                Map.of("GET", routing -> overSpan(routing, span -> JSON.valueToTree(recorder.explain(span)))));
        gate.route("/explain/:id", Map.of("GET", this::request));
        gate.route("/history", Map.of("GET", routing -> overSpan(routing, this::history)));
    }

    private Future<Answer> overSpan(RoutingContext routing, Function<Duration, JsonNode> view) {
        List<String> since = routing.queryParam("since");
        Duration span = since.isEmpty()
                ? DEFAULT_SPAN
                : SmallBody.parse("since", String.join(",", since), Units::parseDuration);
        return aside(routing, () -> view.apply(span));
    }

    private Future<Answer> request(RoutingContext routing) {
        Matcher spelling = REQUEST_ID.matcher(routing.pathParam("id"));
        if (!spelling.matches()) {
            throw ApiError.of(
                    404,
                    "request_not_found",
                    "That is no request id. Take the x-request-id header of a reply, or its id.");
        }
        String id = spelling.group(1);
        return AdminGate.onLoop(loop, routing, () -> dispatcher.find(id))
                .compose(underway -> aside(
                        routing,
                        () -> JSON.valueToTree(underway.map(recorder::explain)
                                .or(() -> recorder.explain(id))
                                .orElseThrow(() -> ApiError.of(
                                        404,
                                        "request_not_found",
                                        "This router has no record of request " + id
                                                + ". It went to another router, was rejected"
                                                + " as invalid, or has been forgotten.")))));
    }

    private static Future<Answer> aside(RoutingContext routing, Callable<JsonNode> view) {
        return routing.vertx().executeBlocking(view).compose(json -> AdminGate.show(requireNonNull(json)));
    }

    /** A long span is thinned: each point has the worst backlog and the summed endings of its seconds. */
    private JsonNode history(Duration span) {
        ObjectNode json = JSON.createObjectNode();
        ArrayNode points = json.putArray("points");
        List<Sample> samples = recorder.samples(span);
        int stride = Math.ceilDiv(samples.size(), MOST_POINTS);
        for (int first = 0; first < samples.size(); first += stride) {
            List<Sample> group = samples.subList(first, Math.min(samples.size(), first + stride));
            Tally ended = Tally.of(group);
            points.addObject()
                    .put("at_ms", group.getLast().atMillis())
                    .put(
                            "backlog_seconds",
                            StatusJson.rounded(group.stream()
                                    .mapToDouble(sample -> sample.backlog().seconds())
                                    .max()
                                    .orElseThrow()))
                    .put("deadline_seconds", StatusJson.rounded(group.getLast().deadlineSeconds()))
                    .put("served", ended.served())
                    .put("refused", ended.allHarm().refused())
                    .put("abandoned", ended.allHarm().abandoned())
                    .put("failed", ended.allHarm().failed());
        }
        ArrayNode requests = json.putArray("requests");
        for (Flight flight : recorder.latestFlights(LATEST_REQUESTS)) {
            requests.addObject()
                    .put("id", flight.id())
                    .put("tenant", flight.tenant())
                    .put("arrived_ms", flight.arrivedMillis())
                    .put("ending", flight.ending())
                    .put("cause", flight.cause().code())
                    .put("prompt_tokens", flight.promptTokens())
                    .put("cached_tokens", flight.cachedTokens())
                    .put("output_tokens", flight.outputTokens())
                    .put("first_token_seconds", flight.firstTokenSeconds())
                    .put("total_seconds", flight.seconds());
        }
        return json;
    }
}
