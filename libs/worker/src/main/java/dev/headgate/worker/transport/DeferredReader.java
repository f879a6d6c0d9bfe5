package dev.headgate.worker.transport;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.transport.Destination;
import dev.headgate.protocol.transport.KvTransport;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;

/** Takes reads while the reader that will do them is still being opened. */
record DeferredReader(String expectedName, CompletableFuture<KvTransport.Reader> opened) implements KvTransport.Reader {
    @Override
    public String name() {
        return opened.state() == Future.State.SUCCESS ? opened.resultNow().name() : expectedName;
    }

    @Override
    public CompletionStage<?> read(Block block, Destination destination) {
        return opened.thenCompose(reader -> reader.read(block, destination));
    }

    @Override
    public void close() {
        var _ = opened.thenAccept(KvTransport.Reader::close);
    }
}
