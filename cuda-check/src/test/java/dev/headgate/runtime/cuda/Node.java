package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.decode.RequestStreams;
import dev.headgate.engine.Engine;
import dev.headgate.engine.Job;
import dev.headgate.engine.JobEvent;
import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.prefill.TransferSessions;
import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.http.ClusterSecret;
import dev.headgate.protocol.http.Http2Network;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.message.FromDecode;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.LoadReport;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.ToDecode;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.trace.Tracing;
import dev.headgate.protocol.transport.Http2Transport;
import dev.headgate.worker.Worker;
import dev.headgate.worker.boot.BackendLoader;
import dev.headgate.worker.transport.Transports;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;

/** A worker on a given GPU: the real loader, engine, streams and transports, behind a bare HTTP server. */
final class Node implements AutoCloseable {
    private static final ClusterSecret SECRET = ClusterSecret.of(Optional.empty());

    final Worker worker;
    final Peer peer;
    final RequestStreams streams;

    /** On daemon threads, so that a worker that fails to start does not keep its process, and the GPU. */
    final Vertx vertx = Vertx.vertx(new VertxOptions().setEventLoopPoolSize(1).setUseDaemonThread(true));

    final VertxLoop loop = new VertxLoop(vertx);
    final Http2Network network = new Http2Network(loop, SECRET);

    /** What made the worker give up, which in a service ends the process. */
    final CompletableFuture<Throwable> failure = new CompletableFuture<>();

    private final ExecutorService background = Executors.newSingleThreadExecutor();
    private final BackendLoader loader;
    private final Thread engine = Thread.ofPlatform().daemon().unstarted(this::step);
    private volatile boolean closed;

    Node(Role role, Cuda cuda, List<String> flags) {
        this(role, _ -> cuda, flags);
    }

    Node(Role role, IntFunction<Cuda> gpus, List<String> flags) {
        Settings settings = Settings.parse(role, flags.toArray(String[]::new), Map.of("HEADGATE_DEVICE", "cuda"));
        var identity = new LoadReport.Identity(LoadReport.Role.valueOf(role.name()), Protocol.newEpoch(), 0, "check");
        worker = new Worker(identity, loop, background, Tracing.OFF);
        loader = new BackendLoader(settings, identity, gpus);
        worker.serve(loader.load(() -> LockSupport.unpark(engine), failure::complete));
        streams = new RequestStreams(worker, network, Transports.of(settings, worker, http2()), 0, _ -> {});
        var sessions = new TransferSessions(worker, http2());
        int port = vertx.createHttpServer()
                .requestHandler(request -> {
                    if (request.path().equals(Http2Transport.PATH)) {
                        Http2Transport.serve(
                                loop, request, role == Role.PREFILL ? sessions : streams, worker.blockReader());
                    } else {
                        Http2Network.accept(
                                loop, request, role == Role.PREFILL ? sessions.acceptor() : streams.acceptor());
                    }
                })
                .listen(0, "127.0.0.1")
                .toCompletionStage()
                .toCompletableFuture()
                .join()
                .actualPort();
        peer = new Peer(URI.create("http://127.0.0.1:" + port), identity.epoch());
        engine.start();
    }

    /** A prefill worker in a process of its own. It prints where it is, and runs until its input ends. */
    public static void main(String[] flags) throws Exception {
        try (var node = new Node(Role.PREFILL, ordinal -> Gpus.open(ordinal, true), List.of(flags))) {
            System.out.println(node.peer.url() + " " + node.peer.epoch());
            System.in.transferTo(OutputStream.nullOutputStream());
        }
        System.exit(0);
    }

    private Http2Transport http2() {
        return new Http2Transport(loop, new Http2Network(loop, SECRET));
    }

    private void step() {
        try {
            while (!closed) {
                if (!worker.backend().orElseThrow().engine().step()) {
                    LockSupport.park();
                }
            }
        } catch (RuntimeException e) {
            failure.complete(e);
        }
    }

    /** Plays the router for one attempt, and adds each token to {@code tokens} as it comes. */
    CompletableFuture<FromDecode> generate(Generation generation, Peer prefill, List<Token> tokens) {
        var outcome = new CompletableFuture<FromDecode>();
        loop.execute(() -> Channel.connect(
                        loop, network, peer.url(), Route.GENERATE, new Channel.Listener<FromDecode>() {
                            @Override
                            public void onMessage(FromDecode message) {
                                if (message instanceof Token token) {
                                    tokens.add(token);
                                } else if (!(message instanceof Progress || message instanceof FromDecode.Reached)) {
                                    outcome.complete(message);
                                }
                            }

                            @Override
                            public void onLost(String reason) {
                                outcome.completeExceptionally(new IOException(reason));
                            }
                        })
                .send(new ToDecode.Start(peer, generation, prefill, true)));
        return outcome;
    }

    List<Token> generate(Generation generation, Peer prefill) {
        List<Token> tokens = new ArrayList<>();
        assertThat(CompletableFuture.anyOf(generate(generation, prefill, tokens), failure)
                        .join())
                .isInstanceOf(FromDecode.Finished.class);
        return tokens;
    }

    /** Straight from this worker's engine. */
    List<Integer> compute(Generation generation) {
        List<Integer> ids = new ArrayList<>();
        var outcome = new CompletableFuture<JobEvent>();
        Engine.Submission submission = worker.submit(Job.Generate.locally(generation), event -> {
            if (event instanceof JobEvent.Emitted(Token token)) {
                ids.add(token.id());
            } else if (!(event instanceof JobEvent.Prefilled || event instanceof JobEvent.Preempted)) {
                outcome.complete(event);
            }
        });
        assertThat(submission).isInstanceOf(Engine.Submission.Accepted.class);
        assertThat(CompletableFuture.anyOf(outcome, failure).join()).isInstanceOf(JobEvent.Finished.class);
        ((Engine.Submission.Accepted) submission).ticket().close();
        return ids;
    }

    @Override
    public void close() throws IOException, InterruptedException {
        closed = true;
        LockSupport.unpark(engine);
        engine.join();
        vertx.close().toCompletionStage().toCompletableFuture().join();
        background.close();
        loader.close();
    }
}
