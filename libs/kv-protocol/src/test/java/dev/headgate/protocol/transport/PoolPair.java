package dev.headgate.protocol.transport;

import dev.headgate.protocol.Protocol;
import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.protocol.cache.PoolShape;
import dev.headgate.protocol.http.ClusterSecret;
import dev.headgate.protocol.http.VertxLoop;
import dev.headgate.protocol.message.Peer;
import io.vertx.core.Vertx;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A pool of random bytes that every transport can read, and another to read it into. Any page may be read. */
final class PoolPair implements AutoCloseable {
    final KvPool from;
    final KvPool to;
    final List<MemorySegment> toRanks;
    private final ExecutorService copier = Executors.newSingleThreadExecutor();

    private final Vertx vertx = Vertx.vertx();
    private final SharedPoolFile file;
    private final TransportPair ends;
    private final KvTransport.Reader reader;

    PoolPair(String transport, PoolShape shape, int fromRanks, int ranks, Path folder) throws IOException {
        String epoch = Protocol.newEpoch();
        file = SharedPoolFile.create(folder, epoch, shape.bytes());
        var random = new SplittableRandom(1);
        for (long i = 0; i < shape.bytes() / Long.BYTES; i++) {
            file.memory().setAtIndex(ValueLayout.JAVA_LONG, i, random.nextLong());
        }
        long partBytes = shape.ofRank(fromRanks).bytes();
        int copies = fromRanks / shape.layout().partsAmong(fromRanks);
        from = KvPool.ofRanks(
                shape,
                IntStream.range(0, fromRanks)
                        .mapToObj(rank -> PoolMemory.of(
                                rank % copies == 0
                                        ? file.memory().asSlice(rank / copies * partBytes, partBytes)
                                        : MemorySegment.NULL))
                        .toList());
        toRanks = Stream.generate(
                        () -> Arena.ofAuto().allocate(shape.ofRank(ranks).bytes(), 64))
                .limit(ranks)
                .toList();
        to = KvPool.ofRanks(shape, toRanks.stream().map(PoolMemory::of).toList());

        var loop = new VertxLoop(vertx);
        int port = vertx.createHttpServer()
                .requestHandler(
                        request -> Http2Transport.serve(loop, request, (_, kind, slot) -> from.block(kind, slot)))
                .listen(0, "127.0.0.1")
                .toCompletionStage()
                .toCompletableFuture()
                .join()
                .actualPort();
        ends = new TransportPair(transport, from, to, folder, new VertxLoop(vertx), ClusterSecret.NONE);
        reader = ends.transport.open(new Peer(URI.create("http://127.0.0.1:" + port), epoch), "session", ends.exposure);
    }

    CompletableFuture<?> read(Block.Kind kind, int fromSlot, int toSlot) {
        return reader.read(
                        new Block(kind, fromSlot, from.offset(kind, fromSlot), new int[0]),
                        new Destination(to.memory(), to.offset(kind, toSlot), to.blockBytes(kind), copier))
                .toCompletableFuture();
    }

    @Override
    public void close() throws IOException {
        reader.close();
        ends.close();
        vertx.close().toCompletionStage().toCompletableFuture().join();
        copier.close();
        file.close();
    }
}
