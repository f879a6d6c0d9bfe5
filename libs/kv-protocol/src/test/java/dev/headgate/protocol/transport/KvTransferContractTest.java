package dev.headgate.protocol.transport;

import static org.assertj.core.api.Assertions.assertThat;

import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.Fingerprint;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.handover.Borrower;
import dev.headgate.protocol.handover.Lender;
import dev.headgate.protocol.http.ClusterSecret;
import dev.headgate.protocol.http.Http2Network;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FromPrefill;
import dev.headgate.protocol.message.Generation;
import dev.headgate.protocol.message.Held;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.Sampling;
import dev.headgate.protocol.message.ToPrefill;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.net.Wire;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpServer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.URI;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.NullSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Transfer sessions over real sockets and each transport that reads host memory, with a cache of two groups and a
 * recurrent state.
 */
@ParameterizedClass
@MethodSource("transports")
class KvTransferContractTest {
    private static final CacheLayout LAYOUT = new CacheLayout(
            8,
            List.of(
                    new CacheLayout.Group("dense", "bfloat16", 2, 1, 5_000),
                    new CacheLayout.Group("sparse", "fp8", 1, 4, 33)),
            new CacheLayout.Tail("float32", 2, 700));
    private static final PoolShape SHAPE = new PoolShape(LAYOUT, 12, 2);
    private static final Slots LENT = new Slots(new int[] {9, 2, 11, 0, 5, 7, 3}, 1);
    private static final Slots RESERVED = new Slots(new int[] {4, 8, 1, 6, 10, 0, 2}, 0);
    private static final ClusterSecret SECRET = ClusterSecret.of(Optional.of("ours"));
    private static final int TOKENS = 51;
    private static final Token FIRST = new Token(0, 5, new Token.Logprobs(-0.1f, new int[] {5}, new float[] {-0.1f}));

    @Parameter
    String transportName;

    @TempDir
    Path folder;

    private final Vertx vertx = Vertx.vertx();
    private final VertxLoop loop = new VertxLoop(vertx);
    private final ExecutorService background = Executors.newSingleThreadExecutor();
    private final String epoch = Protocol.newEpoch();
    private final KvPool decodePool = new KvPool(SHAPE, Arena.ofAuto().allocate(SHAPE.bytes()));
    private final BlockingQueue<String> events = new LinkedBlockingQueue<>();
    private final AtomicLong bytesRead = new AtomicLong();
    private final CompletableFuture<String> sessionLost = new CompletableFuture<>();
    private TransportPair ends;
    private SharedPoolFile file;
    private KvPool prefillPool;
    private HttpServer server;
    private KvTransport transport;
    private Lender lender;
    private Borrower borrower;
    private Consumer<Lender> onOpen = lender -> {
        lender.offer(LENT, new Progress(0, 20), List.of());
        lender.offer(LENT, new Progress(0, TOKENS), List.of(FIRST));
    };
    private boolean leaseLapses;
    private ClusterSecret secretShown = SECRET;

    static List<String> transports() {
        return TransportPair.NAMES;
    }

    @BeforeEach
    void startPrefill() throws Exception {
        file = SharedPoolFile.create(folder, epoch, SHAPE.bytes());
        byte[] content = new byte[(int) SHAPE.bytes()];
        new Random(1).nextBytes(content);
        prefillPool = new KvPool(SHAPE, file.memory().copyFrom(MemorySegment.ofArray(content)));
        ends = new TransportPair(transportName, prefillPool, decodePool, folder, loop, SECRET);
        transport = ends.transport;
        Wire.Acceptor sessions = Channel.acceptor(loop, Route.ROOM, this::session);
        server = await(vertx.createHttpServer()
                .requestHandler(request -> {
                    if (!SECRET.admit(request)) {
                        return;
                    }
                    if (request.path().equals(Route.ROOM.path())) {
                        Http2Network.accept(loop, request, sessions);
                    } else {
                        Http2Transport.serve(
                                loop,
                                request,
                                (session, kind, index) -> session.equals("a/0 &") ? lender.pinned(kind, index) : null);
                    }
                })
                .listen(0, "127.0.0.1"));
    }

    @AfterEach
    void stop() throws Exception {
        await(vertx.close());
        ends.close();
        background.close();
        file.close();
    }

    @Test
    void movesExactlyTheBlocksThatDecodeLacks() throws Exception {
        borrow(1);

        expect("first token 5 at -0.1", "confirmed");
        assertThat(bytesRead).hasValue(6 * LAYOUT.blockBytes(Block.Kind.PAGE) + LAYOUT.blockBytes(Block.Kind.TAIL));
        for (int page = 1; page < 7; page++) {
            assertThat(bytes(decodePool, Block.Kind.PAGE, RESERVED.pages()[page]))
                    .isEqualTo(bytes(prefillPool, Block.Kind.PAGE, LENT.pages()[page]));
        }
        assertThat(bytes(decodePool, Block.Kind.TAIL, 0)).isEqualTo(bytes(prefillPool, Block.Kind.TAIL, 1));
        assertThat(bytes(decodePool, Block.Kind.PAGE, RESERVED.pages()[0])).containsOnly(0);
    }

    @ParameterizedTest
    @CsvSource({
        "PAGE, 6, 40000, page 6 has a wrong checksum in slice 1",
        "PAGE, 6, 80065, page 6 has a wrong checksum in slice 2",
        "TAIL, 0, 0, the recurrent state has a wrong checksum in slice 0"
    })
    void aByteThatFlipsAfterItsAnnouncementIsDetected(Block.Kind kind, int index, long offset, String message)
            throws Exception {
        Consumer<Lender> offers = onOpen;
        onOpen = lender -> {
            offers.accept(lender);
            MemorySegment block = prefillPool.block(kind, LENT.of(kind, index));
            // Holds the loop, and so the announcements, until the checksums are taken and the byte has flipped.
            CompletableFuture.runAsync(
                            () -> block.set(
                                    ValueLayout.JAVA_BYTE, offset, (byte) ~block.get(ValueLayout.JAVA_BYTE, offset)),
                            background)
                    .join();
        };
        borrow(0);

        expect("first token 5 at -0.1", "KV_DAMAGED " + message, "abandoned");
    }

    @Test
    void goodBlocksDoNotCountWithoutAConfirmedLease() throws Exception {
        leaseLapses = true;
        borrow(0);

        expect("first token 5 at -0.1", "PREFILL_LOST", "abandoned");
    }

    @Test
    void aShortCacheIsRefusedWithItsFirstToken() throws Exception {
        onOpen = lender -> lender.offer(LENT, new Progress(0, 48), List.of(FIRST));
        borrow(0);

        expect("KV_DAMAGED prefill left out part of the cache", "abandoned");
    }

    @Test
    void cancellingClosesTheSessionOnPrefill() throws Exception {
        onOpen = _ -> borrower.cancel();
        borrow(0);

        expect("abandoned");
        assertThat(sessionLost.get(30, TimeUnit.SECONDS)).isEqualTo("closed by the peer");
    }

    @Test
    void aPrefillThatIsGoneFailsTheSession() throws Exception {
        await(server.close());
        borrow(0);

        expect("PREFILL_LOST", "abandoned");
    }

    @ParameterizedTest
    @NullSource
    @ValueSource(strings = {"our", "ours2", "OURS"})
    void aSessionIsRefusedWithoutTheSecret(String shown) throws Exception {
        secretShown = ClusterSecret.of(Optional.ofNullable(shown));
        borrow(0);

        assertThat(events.poll(30, TimeUnit.SECONDS)).startsWith("PREFILL_LOST").endsWith(ClusterSecret.REFUSED);
        assertThat(lender).isNull();
        assertThat(secretShown.toString()).doesNotContainIgnoringCase("our");
    }

    @Test
    void aBlockIsRefusedWithoutTheSecret() throws Exception {
        transport = new Http2Transport(loop, new Http2Network(loop, ClusterSecret.NONE));
        borrow(0);

        // The first token and the refused read travel on different connections, in either order.
        assertThat(Arrays.asList(events.poll(30, TimeUnit.SECONDS), events.poll(30, TimeUnit.SECONDS)))
                .anyMatch(event -> event.contains(ClusterSecret.REFUSED));
        assertThat(bytes(decodePool, Block.Kind.PAGE, RESERVED.pages()[0])).containsOnly(0);
    }

    private Channel.Listener<ToPrefill> session(Channel<ToPrefill, FromPrefill> channel) {
        return new Channel.Listener<>() {
            @Override
            public void onMessage(ToPrefill message) {
                switch (message) {
                    case ToPrefill.Open open -> {
                        lender = new Lender(loop, background, prefillPool, ends.exposure, channel, open.heldPages());
                        onOpen.accept(lender);
                    }
                    case ToPrefill.Release _ when leaseLapses -> channel.close();
                    case ToPrefill.Release _ -> lender.confirm();
                }
            }

            @Override
            public void onLost(String reason) {
                sessionLost.complete(reason);
            }
        };
    }

    private void borrow(int heldPages) {
        var context =
                new Borrower.Context(loop, background, new Http2Network(loop, secretShown), transport, decodePool);
        var prefill = new Peer(URI.create("http://127.0.0.1:" + server.actualPort()), epoch);
        var open = new ToPrefill.Open(
                "a/0 &",
                epoch,
                new Fingerprint(1, "c", "w", "n", LAYOUT),
                Generation.of("a", new int[TOKENS], 4, new int[0], Sampling.greedy(1)),
                new Held(Collections.nCopies(heldPages, new Held.Sealed(0, 0)), null, 0),
                new Peer(URI.create("http://decode"), "decode"));
        loop.execute(() -> borrower = new Borrower(context, prefill, open, RESERVED, new Recorder()));
    }

    private void expect(String... starts) throws InterruptedException {
        for (String start : starts) {
            assertThat(events.poll(30, TimeUnit.SECONDS)).startsWith(start);
        }
    }

    private static byte[] bytes(KvPool pool, Block.Kind kind, int slot) {
        return pool.block(kind, slot).toArray(ValueLayout.JAVA_BYTE);
    }

    private static <T> T await(Future<T> future) throws Exception {
        return future.toCompletionStage().toCompletableFuture().get(30, TimeUnit.SECONDS);
    }

    private final class Recorder implements Borrower.Listener {
        @Override
        public void onProgress(Progress progress) {}

        @Override
        public void onFirstTokens(List<Token> tokens) {
            events.add("first token " + tokens.getFirst().id() + " at "
                    + tokens.getFirst().logprobs().chosen());
        }

        @Override
        public void onRead(String name, long bytes) {
            bytesRead.addAndGet(name.equals(transportName) ? bytes : 0);
        }

        @Override
        public void onConfirmed() {
            events.add("confirmed");
        }

        @Override
        public void onFailed(Failure failure) {
            events.add(failure.cause() + " " + failure.message());
        }

        @Override
        public void onAbandoned() {
            events.add("abandoned");
        }
    }
}
