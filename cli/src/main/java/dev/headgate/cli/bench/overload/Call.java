package dev.headgate.cli.bench.overload;

import dev.headgate.cli.bench.BenchException;
import dev.headgate.cli.bench.Completion;
import dev.headgate.cli.bench.Endpoint;
import dev.headgate.cli.bench.EventStream;
import dev.headgate.cli.bench.Server;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** One streamed request that can be hung up on at any moment. */
final class Call {
    private final Server server;
    private final Prompt prompt;
    private final Map<String, String> headers;

    private volatile long sentNanos = System.nanoTime();
    private volatile OptionalLong firstTokenNanos = OptionalLong.empty();

    Call(Server server, Prompt prompt, Map<String, String> headers) {
        this.server = server;
        this.prompt = prompt;
        this.headers = headers;
    }

    /** Waits for the first token as long as the patience lasts, and for nothing beyond {@code abortAfter}. */
    Attempt make(Duration patience, Optional<Duration> abortAfter) throws InterruptedException {
        long startNanos = System.nanoTime();
        long abortNanos = abortAfter.map(Duration::toNanos).orElse(Long.MAX_VALUE);
        FutureTask<Attempt> exchange = new FutureTask<>(this::exchange);
        // Interrupting a virtual thread closes the socket that it waits on, which is the hang-up.
        Thread.startVirtualThread(exchange);
        try {
            Optional<Attempt> attempt = await(exchange, Math.min(patience.toNanos(), abortNanos));
            if (attempt.isEmpty() && patience.toNanos() < abortNanos) {
                if (firstTokenNanos.isEmpty()) {
                    return ended(new Attempt.TimedOut());
                }
                // The endpoint's timeout bounds the rest of the stream.
                attempt = await(exchange, abortNanos - (System.nanoTime() - startNanos));
            }
            return attempt.orElseGet(() -> ended(new Attempt.Aborted()));
        } finally {
            exchange.cancel(true);
        }
    }

    private static Optional<Attempt> await(FutureTask<Attempt> exchange, long nanos) throws InterruptedException {
        try {
            return Optional.of(exchange.get(nanos, TimeUnit.NANOSECONDS));
        } catch (TimeoutException _) {
            return Optional.empty();
        } catch (ExecutionException e) {
            throw new IllegalStateException(e);
        }
    }

    private Attempt exchange() {
        try {
            return server.endpoint().call(Server.COMPLETIONS, connection -> {
                headers.forEach(connection::setRequestProperty);
                sentNanos = System.nanoTime();
                Endpoint.post(connection, prompt.body());
                int status = connection.getResponseCode();
                return status == HttpURLConnection.HTTP_OK ? readStream(connection) : readRejection(connection, status);
            });
        } catch (BenchException e) {
            return failed(e, firstTokenNanos.isEmpty() ? RetryAdvice.BACK_OFF : RetryAdvice.NEVER);
        }
    }

    private Attempt readStream(HttpURLConnection connection) throws IOException {
        List<EventStream.Event> events = EventStream.read(
                connection.getInputStream(),
                Server.maxEvents(Prompt.OUTPUT_TOKENS),
                sentNanos + server.endpoint().timeout().toNanos(),
                first -> firstTokenNanos = OptionalLong.of(first.arrivedNanos()));
        try {
            Completion completion =
                    server.digest(new Endpoint.Exchange(sentNanos, events), prompt.tokens(), Prompt.OUTPUT_TOKENS);
            return ended(new Attempt.Served(completion.cachedTokens()));
        } catch (BenchException e) {
            return failed(e, RetryAdvice.NEVER);
        }
    }

    private Attempt readRejection(HttpURLConnection connection, int status) throws IOException {
        long answeredNanos = System.nanoTime();
        String body = Endpoint.errorBody(connection);
        String message = server.endpoint().rejection(Server.COMPLETIONS, status, body);
        RetryAdvice advice = RetryAdvice.of(status, connection::getHeaderField, Instant.now());
        String code = Endpoint.parse(body).path("error").path("code").asText("");
        Attempt.Outcome outcome = status == 429 || status == 503
                ? new Attempt.Refused(status + (code.matches("[a-zA-Z_]{1,40}") ? " " + code : ""), message, advice)
                : new Attempt.Failed(message, advice);
        return new Attempt(sentNanos, OptionalLong.empty(), answeredNanos, outcome);
    }

    private Attempt failed(BenchException cause, RetryAdvice advice) {
        return ended(new Attempt.Failed(String.valueOf(cause.getMessage()), advice));
    }

    private Attempt ended(Attempt.Outcome outcome) {
        return new Attempt(sentNanos, firstTokenNanos, System.nanoTime(), outcome);
    }
}
