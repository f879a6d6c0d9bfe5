package dev.headgate.router.api;

import static dev.headgate.router.api.ApiServer.COMPLETIONS;
import static dev.headgate.router.api.ApiServer.await;
import static dev.headgate.router.api.ApiServer.readHead;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.protocol.message.FinishReason;
import dev.headgate.router.api.ScriptedGenerator.Run;
import dev.headgate.router.api.http.Limits;
import dev.headgate.router.request.EndReason.Cause;
import io.vertx.core.Future;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpClient;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpClientResponse;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpVersion;
import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.net.SocketException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HangUpsTest {
    private static final Duration LONG = Duration.ofMinutes(5);
    private static final String STREAM = "{\"prompt\": [5], \"stream\": true}";
    private static final String WORDY_STREAM = "{\"prompt\": [5], \"stream\": true, \"logprobs\": 20}";

    /** Of a wordy stream: several times what the kernel buffers. */
    private static final int FLOOD_TOKENS = 40_000;

    @RegisterExtension
    final ApiServer api = new ApiServer();

    private final HttpClient http2 = ApiServer.VERTX.createHttpClient(new HttpClientOptions()
            .setProtocolVersion(HttpVersion.HTTP_2)
            .setHttp2ClearTextUpgrade(false)
            .setHttp2ConnectionWindowSize(32 << 20));

    @BeforeEach
    void answerByHand() {
        api.generator.answerByHand();
    }

    @AfterEach
    void closeClient() throws Exception {
        await(http2.close());
    }

    @ParameterizedTest
    @CsvSource({"true, 0", "true, 2", "false, 0", "false, 2"})
    void closingTheConnectionCancelsTheRequest(boolean stream, int tokensSoFar) throws Exception {
        Run run;
        try (Socket socket = api.postRaw("{'prompt': [5], 'stream': " + stream + "}")) {
            run = api.generator.nextRun();
            for (int i = 0; i < tokensSoFar; i++) {
                run.emit(72);
            }
            if (stream && tokensSoFar > 0) {
                assertThat(readHead(socket)).startsWith("HTTP/1.1 200");
            }
        }

        assertThat(run.awaitStop()).isEqualTo(Cause.CLIENT_LEFT);
        awaitRepliesWritten();
        run.play(72, 73);
        assertThat(api.post("/detokenize", "{'tokens': [5]}").status()).isEqualTo(200);
    }

    @Test
    void leavingWhileTheTextPoolWorksStartsNothing() throws Exception {
        var held = new CompletableFuture<Void>();
        var release = new CompletableFuture<Void>();
        api.generator.onLimitAsked = () -> {
            if (held.complete(null)) {
                release.join();
            }
        };
        api.generator.answerWith(72);
        String padding = " ".repeat(40_000); // Puts both requests in a lane with one thread.

        try (Socket socket = api.postRaw(STREAM + padding)) {
            held.get(30, SECONDS);
            socket.shutdownOutput();
            assertThat(socket.getInputStream().read()).isNegative();
            assertThat(api.post("/detokenize", "{'tokens': [5]}").status()).isEqualTo(200);
        } finally {
            release.complete(null);
        }

        String later = api.post(COMPLETIONS, STREAM + padding).header("x-request-id");
        assertThat(api.generator.nextRun().generation.requestId()).isEqualTo(later);
    }

    @Test
    void anHttp2ResetCancelsItsRequestAndNoOther() throws Exception {
        HttpClientRequest uploading = open();
        await(uploading.setChunked(true).write("{"));
        HttpClientRequest queued = post(STREAM);
        Run queuedRun = api.generator.nextRun();
        HttpClientRequest streaming = post(STREAM);
        Run streamingRun = api.generator.nextRun();
        Future<Buffer> bystander = post(STREAM).response().compose(HttpClientResponse::body);
        Run bystanderRun = api.generator.nextRun();
        streamingRun.emit(72);
        await(streaming.response()).exceptionHandler(_ -> {});

        uploading.reset();
        queued.reset();
        streaming.reset();

        assertThat(queuedRun.awaitStop()).isEqualTo(Cause.CLIENT_LEFT);
        assertThat(streamingRun.awaitStop()).isEqualTo(Cause.CLIENT_LEFT);
        bystanderRun.play(72, 73);
        assertThat(await(bystander).toString()).endsWith("data: [DONE]\n\n");
        assertThat(bystanderRun.stopped).isNotDone();
        assertThat(api.generator.started).isEmpty();
        awaitRepliesWritten();
    }

    @ParameterizedTest
    @CsvSource({"65536, 300000", "1000000000, 200"})
    void aClientThatStopsReadingIsDroppedByBytesOrByTime(long unreadBytes, long unreadMillis) throws Exception {
        api.restartWith(new Limits(1000, 1 << 20, LONG, unreadBytes, Duration.ofMillis(unreadMillis)));

        try (Socket socket = api.postRaw(WORDY_STREAM)) {
            Run run = api.generator.nextRun();
            flood(run, FLOOD_TOKENS);

            assertThat(run.awaitStop()).isEqualTo(Cause.CLIENT_STALLED);
            awaitClosedByServer(socket);
            awaitRepliesWritten();
        }
    }

    @Test
    void aStalledHttp2StreamIsResetWhileItsConnectionGoesOn() throws Exception {
        api.restartWith(new Limits(1000, 1 << 20, LONG, 65536, LONG));
        HttpClientRequest stalled = post(WORDY_STREAM);
        stalled.response().onSuccess(response -> response.pause().exceptionHandler(_ -> {}));
        Run run = api.generator.nextRun();

        flood(run, 5000);

        assertThat(run.awaitStop()).isEqualTo(Cause.CLIENT_STALLED);
        api.generator.answerWith(72);
        HttpClientRequest next = post(STREAM);
        assertThat(await(next.response()).statusCode()).isEqualTo(200);
        assertThat(next.connection()).isSameAs(stalled.connection());
    }

    @Test
    void aFinishedReplyThatNobodyReadsIsDropped() throws Exception {
        api.restartWith(new Limits(1000, 1 << 20, LONG, 65536, Duration.ofMillis(200)));

        try (Socket socket = api.postRaw("{'prompt': [5], 'logprobs': 20, 'return_tokens_as_token_ids': true}")) {
            Run run = api.generator.nextRun();
            flood(run, FLOOD_TOKENS);
            run.finish(FinishReason.LENGTH);

            assertThat(readHead(socket)).startsWith("HTTP/1.1 200");
            awaitClosedByServer(socket);
        }
    }

    @Test
    void aClientThatFallsBehindAndCatchesUpGetsEverything() throws Exception {
        HttpClientRequest request = post(WORDY_STREAM);
        Future<HttpClientResponse> paused = request.response().map(HttpClientResponse::pause);
        Run run = api.generator.nextRun();

        flood(run, 1000);
        run.finish(FinishReason.LENGTH);

        HttpClientResponse response = await(paused);
        var written = api.routes.repliesWritten().toCompletableFuture();
        assertThatThrownBy(() -> written.get(300, MILLISECONDS))
                .as("a shutdown waits for the unread bytes")
                .isInstanceOf(TimeoutException.class);
        Future<Buffer> body = response.body();
        response.resume();
        written.get(30, SECONDS);
        assertThat(await(body).toString().lines().filter(line -> line.startsWith("data: ")))
                .hasSize(1002)
                .endsWith("data: [DONE]");
    }

    private void awaitRepliesWritten() throws Exception {
        api.routes.repliesWritten().toCompletableFuture().get(20, SECONDS);
    }

    private HttpClientRequest open() throws Exception {
        return await(http2.request(HttpMethod.POST, api.port, "127.0.0.1", COMPLETIONS))
                .exceptionHandler(_ -> {});
    }

    private HttpClientRequest post(String body) throws Exception {
        HttpClientRequest request = open();
        await(request.end(body));
        return request;
    }

    private static void flood(Run run, int tokens) {
        for (int i = 0; i < tokens && !run.stopped.isDone(); i++) {
            run.emit(400);
        }
    }

    /** Without reading, since a close that waits for the reader would then pass too. */
    private static void awaitClosedByServer(Socket socket) throws IOException, InterruptedException {
        OutputStream out = socket.getOutputStream();
        for (int i = 0; i < 1500; i++) {
            try {
                out.write('\n');
            } catch (SocketException _) {
                return;
            }
            Thread.sleep(20);
        }
        throw new AssertionError("the server kept the connection open");
    }
}
