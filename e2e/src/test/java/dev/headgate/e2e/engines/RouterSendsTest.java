package dev.headgate.e2e.engines;

import static dev.headgate.e2e.engines.FakeEngine.MODEL;
import static dev.headgate.e2e.harness.Poll.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Named.named;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.headgate.e2e.harness.Call;
import dev.headgate.e2e.harness.Checkout;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Each router in front of each kind of fake. What the fakes were sent is kept in {@code e2e/target/sends}. */
@Tag("engines")
class RouterSendsTest {
    private static final List<Named<Function<Fleet, Router>>> ROUTERS =
            List.of(named("smg", Router::smg), named("headgate", Router::headgate));
    private static final String COMPLETIONS = "/v1/completions";
    private static final String CHAT = "/v1/chat/completions";
    private static final int TOKENS = 6;

    static Stream<Arguments> routersAndFleets() {
        return ROUTERS.stream()
                .flatMap(router -> Stream.of(Fleet.Kind.values())
                        .map(kind -> arguments(router.getName(), kind, router.getPayload())));
    }

    @ParameterizedTest(name = "{0} before {1}")
    @MethodSource("routersAndFleets")
    void servesWithNoViolation(String name, Fleet.Kind kind, Function<Fleet, Router> start) throws IOException {
        try (Fleet fleet = Fleet.start(kind);
                Router router = start.apply(fleet)) {
            try {
                for (boolean stream : List.of(false, true)) {
                    askEveryRoute(name, router, fleet, stream);
                }
                if (fleet.engines().size() == 2) {
                    FakeEngine<?> decode = fleet.engines().getLast();
                    assertThat(decode.transfers())
                            .isGreaterThanOrEqualTo(decode.inferences().size());
                    assertThat(decode.prefilledTokens()).isZero();
                }
                hangUp(router, fleet);
                assertThat(fleet.violations()).isEmpty();
            } finally {
                keepSends(name, fleet);
            }
        }
    }

    /** The fields that pair two halves are the same, and Headgate adds no default of its own. */
    @ParameterizedTest
    @EnumSource(Fleet.Kind.class)
    void headgateSendsWhatSmgSends(Fleet.Kind kind) {
        try (Fleet fleet = Fleet.start(kind);
                Router smg = Router.smg(fleet);
                Router headgate = Router.headgate(fleet)) {
            for (boolean stream : List.of(false, true)) {
                for (String body : List.of(
                        "{prompt:'a b', max_tokens:9, min_tokens:2, echo:false, stop:'x'}",
                        "{messages:[{role:'user', content:'Hi'}], max_tokens:9, logprobs:false}")) {
                    assertThat(sends(headgate, fleet, stream, body)).isEqualTo(sends(smg, fleet, stream, body));
                }
            }
        }
    }

    /** Without what differs from one request to the next, and the id by which Headgate aborts one. */
    private static List<JsonNode> sends(Router router, Fleet fleet, boolean stream, String template) {
        ask(router, template.contains("prompt") ? COMPLETIONS : CHAT, stream, template);
        List<JsonNode> bodies = fleet.engines().stream()
                .map(engine -> engine.inferences().getLast().json())
                .toList();
        for (String field : List.of("bootstrap_room", "remote_request_id", "remote_blocks_expiry_time")) {
            bodies.forEach(
                    body -> body.findParents(field).forEach(parent -> ((ObjectNode) parent).put(field, "varies")));
        }
        bodies.forEach(body -> ((ObjectNode) body).remove("rid"));
        return bodies;
    }

    private static void askEveryRoute(String name, Router router, Fleet fleet, boolean stream) {
        fleet.engines().forEach(engine -> engine.answerTokens(TOKENS));
        String answer = Words.chat("Hi", TOKENS);
        String chat = "{messages:[{role:'user', content:'Hi'}], max_tokens:9, made_up:{kept:true}}";

        assertThat(ask(router, COMPLETIONS, stream, "{prompt:'a b', max_tokens:9, min_tokens:2}")
                        .text())
                .isEqualTo(Words.completion("a b", TOKENS));
        assertThat(ask(router, CHAT, stream, chat).text()).isEqualTo(answer);
        assertThat(fleet.engines()
                        .getLast()
                        .inferences()
                        .getLast()
                        .json()
                        .at("/made_up/kept")
                        .asBoolean())
                .isTrue();
        assertThat(ask(router, CHAT, stream, """
                {messages:[{role:'user', content:'Hi'}], max_completion_tokens:9,
                 tools:[{type:'function', function:{name:'say', parameters:{type:'object'}}}]}""").arguments()).contains(answer);
        // Through two steps, only the first prompt of a list could be transferred.
        if (fleet.kind() != Fleet.Kind.VLLM_PD) {
            assertThat(ask(router, COMPLETIONS, stream, "{prompt:['a', 'b']}").text(1))
                    .isEqualTo(Words.completion("b", TOKENS));
        }
        if (fleet.engines().getLast() instanceof FakeSglang) {
            Answer generated = ask(router, "/generate", stream, "{text:'a b', return_logprob:true}");
            assertThat(generated.text()).isEqualTo(Words.completion("a b", TOKENS));
            // smg does not carry prefill's logprobs into a stream.
            if (!stream) {
                assertThat(generated.last().findPath("input_token_logprobs")).hasSize(2);
            }
        }
        assertThat(ask(router, "/v1/responses", stream, "{input:'Hi'}").text()).isEqualTo(answer);
        // SGLang's messages cannot name a room, so only Headgate's router, which turns them into chats, can split them.
        if (fleet.kind() != Fleet.Kind.SGLANG_PD || name.equals("headgate")) {
            assertThat(ask(router, "/v1/messages", stream, chat).text()).isEqualTo(answer);
        }
    }

    private static Answer ask(Router router, String path, boolean stream, String template) {
        ObjectNode body = Wire.json(template).put("model", MODEL).put("stream", stream);
        if (stream && path.endsWith("/completions")) {
            body.putObject("stream_options").put("include_usage", true);
        }
        return Answer.of(router.endpoint().post(path, body.toString()));
    }

    private static void hangUp(Router router, Fleet fleet) {
        FakeEngine<?> decode = fleet.engines().getLast().outputTokenTime(Duration.ofMillis(20));
        String endless = "{model:%s, prompt:'a', max_tokens:30000, ignore_eos:true, stream:true}";
        try (Call call = Answer.post(router.endpoint(), COMPLETIONS, endless, MODEL)) {
            eventually(() -> assertThat(call.events()).isNotEmpty());
            assertThat(decode.running()).isOne();
        }
        eventually(() -> assertThat(fleet.engines()).allMatch(FakeEngine::isIdle));
    }

    private static void keepSends(String router, Fleet fleet) throws IOException {
        List<String> lines = new ArrayList<>();
        for (FakeEngine<?> engine : fleet.engines()) {
            lines.add(
                    "# %s to engine %d of %s".formatted(router, fleet.engines().indexOf(engine) + 1, fleet.kind()));
            engine.requests().stream().map(Received::toString).distinct().forEach(lines::add);
        }
        Path folder = Files.createDirectories(Checkout.ROOT.resolve("e2e/target/sends"));
        Files.write(folder.resolve(router + "-" + fleet.kind() + ".txt"), lines);
    }
}
