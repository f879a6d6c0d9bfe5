package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.COMPLETIONS;
import static dev.headgate.router.api.ApiServer.await;
import static dev.headgate.router.api.ApiServer.readHead;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.router.api.ApiServer.Answer;
import dev.headgate.router.api.http.BodyBudget;
import dev.headgate.router.api.http.Limits;
import dev.headgate.router.request.Outcome;
import io.vertx.core.Future;
import io.vertx.core.http.HttpClient;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpVersion;
import java.net.Socket;
import java.net.http.HttpRequest.BodyPublishers;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class UploadsTest {
    private static final Duration LONG = Duration.ofMinutes(5);
    private static final String SMALL = "{\"prompt\": [5]}";

    @RegisterExtension
    final ApiServer api = new ApiServer();

    @Test
    void theBodyLimitIsExactWhetherTheLengthIsAnnouncedOrNot() throws Exception {
        api.restartWith(Limits.withMaxBody(1000));

        assertThat(api.post(COMPLETIONS, padded(1000)).status()).isEqualTo(200);
        assertThat(postChunked(padded(1000)).status()).isEqualTo(200);
        for (int bytes : new int[] {1001, 8 << 20}) {
            assertThat(api.post(COMPLETIONS, padded(bytes)).assertError(413, "request_too_large", null))
                    .contains("1000 bytes");
            postChunked(padded(bytes)).assertError(413, "request_too_large", null);
        }
    }

    @Test
    void aBodyMayComeWithAnUpgradeToHttp2AndARefusalLeavesTheConnectionUsable() throws Exception {
        api.restartWith(Limits.withMaxBody(1 << 20));

        for (int bytes : new int[] {100_000, 2 << 20, 100}) {
            Answer answer = api.send(api.request(COMPLETIONS)
                    .version(java.net.http.HttpClient.Version.HTTP_2)
                    .POST(BodyPublishers.ofString(padded(bytes))));

            assertThat(answer.response().version()).isEqualTo(java.net.http.HttpClient.Version.HTTP_2);
            assertThat(answer.status()).isEqualTo(bytes > (1 << 20) ? 413 : 200);
        }
    }

    @Test
    void aClientThatAsksFirstIsToldToContinueOnlyIfItsBodyFits() throws Exception {
        try (Socket fits = api.postRaw("Expect: 100-continue\r\nContent-Length: " + SMALL.length(), "");
                Socket tooLarge = api.postRaw("Expect: 100-continue\r\nContent-Length: 99999999999", "")) {
            assertThat(readHead(fits)).startsWith("HTTP/1.1 100");
            fits.getOutputStream().write(SMALL.getBytes(UTF_8));
            assertThat(readHead(fits)).startsWith("HTTP/1.1 200");

            assertThat(readHead(tooLarge)).startsWith("HTTP/1.1 413").contains("connection: close");
        }
    }

    @Test
    void aStalledUploadTimesOutAndFreesItsShare() throws Exception {
        api.restartWith(new Limits(1000, BodyBudget.OVERHEAD_BYTES + 1000, Duration.ofSeconds(1), 1000, LONG));

        try (Socket stalled = api.postRaw("Content-Length: 100", "{")) {
            assertThat(readHead(stalled)).startsWith("HTTP/1.1 408");
            assertThat(api.post(COMPLETIONS, SMALL).status()).isEqualTo(200);
        }
    }

    @Test
    void anUploadThatBreaksOffFreesItsShareAndStartsNothing() throws Exception {
        api.restartWith(new Limits(1000, BodyBudget.OVERHEAD_BYTES + 1000, LONG, 1000, LONG));

        try (Socket leaving = api.postRaw("Expect: 100-continue\r\nContent-Length: 100", "")) {
            assertThat(readHead(leaving)).startsWith("HTTP/1.1 100");
            leaving.getOutputStream().write(SMALL.getBytes(UTF_8));
            api.post(COMPLETIONS, SMALL).assertError(429, "intake_full", null);
            assertThat(api.earlyEnds).extracting(Outcome::cause).containsExactly("intake_full");
        }

        Answer answer;
        do {
            answer = api.post(COMPLETIONS, SMALL);
        } while (answer.status() == 429);
        assertThat(answer.status()).isEqualTo(200);
        assertThat(api.generator.nextRun().generation.requestId()).isEqualTo(answer.header("x-request-id"));
    }

    @Test
    void largeBodiesThatWaitAreBoundedAndHoldUpNoSmallOne() throws Exception {
        api.restartWith(new Limits(1 << 20, 3 << 20, LONG, 1000, LONG));
        var held = new CompletableFuture<Void>();
        var release = new CompletableFuture<Void>();
        api.generator.onLimitAsked = () -> {
            if (held.complete(null)) {
                release.join();
            }
        };

        try (Socket waiting = api.postRaw(padded(1 << 20))) {
            held.get(30, SECONDS);
            Answer refused = api.post(COMPLETIONS, padded(1 << 20));
            refused.assertError(429, "intake_full", null);
            assertThat(refused.header("retry-after")).isEqualTo("1");
            assertThat(api.post(COMPLETIONS, SMALL).status()).isEqualTo(200);

            release.complete(null);
            assertThat(readHead(waiting)).startsWith("HTTP/1.1 200");
            assertThat(api.post(COMPLETIONS, padded(1 << 20)).status()).isEqualTo(200);
        } finally {
            release.complete(null);
        }
    }

    @Test
    void aBurstOfSmallRequestsMayAllWaitAtOnce() throws Exception {
        var release = new CompletableFuture<Void>();
        api.generator.onLimitAsked = release::join;
        HttpClient client = ApiServer.VERTX.createHttpClient(new HttpClientOptions()
                .setProtocolVersion(HttpVersion.HTTP_2)
                .setHttp2ClearTextUpgrade(false)
                .setHttp2MaxPoolSize(40));
        try {
            var requests = Stream.generate(() -> client.request(HttpMethod.POST, api.port, "127.0.0.1", COMPLETIONS))
                    .limit(2000)
                    .toList();
            await(Future.all(requests));
            List<Future<Integer>> statuses = requests.stream()
                    .map(request -> request.result().response().map(response -> response.statusCode()))
                    .toList();
            await(Future.all(requests.stream()
                    .map(request -> request.result().end(SMALL))
                    .toList()));
            release.complete(null);

            assertThat(await(Future.all(statuses)).<Integer>list())
                    .hasSize(2000)
                    .containsOnly(200);
        } finally {
            release.complete(null);
            await(client.close());
        }
    }

    private Answer postChunked(String body) throws Exception {
        return api.send(api.request(COMPLETIONS).POST(BodyPublishers.fromPublisher(BodyPublishers.ofString(body))));
    }

    private static String padded(int bytes) {
        return SMALL + " ".repeat(bytes - SMALL.length());
    }

    @Test
    void aCompressedBodyIsRefusedByTheNameOfItsEncoding() throws Exception {
        assertThat(api.completeWithHeader("content-encoding", "gzip").assertError(415, "unsupported_media_type", null))
                .contains("gzip");
        assertThat(api.completeWithHeader("content-encoding", "identity").status())
                .isEqualTo(200);
    }
}
