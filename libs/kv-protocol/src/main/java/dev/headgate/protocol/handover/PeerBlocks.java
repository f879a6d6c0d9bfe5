package dev.headgate.protocol.handover;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.PoolMemory;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Held;
import dev.headgate.protocol.message.ToPrefill;
import dev.headgate.protocol.transport.Destination;
import dev.headgate.protocol.transport.KvTransport;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;

/**
 * Prefill's view of what decode holds in one transfer session. Any thread may use it.
 *
 * @param room the message that opened the session
 */
public record PeerBlocks(KvTransport transport, ToPrefill.Open room) {
    public Held held() {
        return room.held();
    }

    /** Fills {@code host} with a held block, unchecked. The result always completes, on any thread. */
    public CompletionStage<?> read(Block.Kind kind, int page, MemorySegment host) {
        Held.Sealed sealed = requireNonNull(held().find(kind, page));
        KvTransport.Reader reader;
        try {
            reader = transport.open(room.decode(), room.room(), Exposure.NONE);
        } catch (IOException e) {
            return CompletableFuture.failedFuture(e);
        }
        return reader.read(
                        new Block(kind, page, sealed.offset(), new int[0]),
                        new Destination(PoolMemory.of(host), 0, host.byteSize(), Runnable::run))
                .whenComplete((_, _) -> reader.close());
    }
}
