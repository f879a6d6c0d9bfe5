package dev.headgate.sim;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.transport.Destination;
import dev.headgate.protocol.transport.KvTransport;
import java.io.IOException;
import java.io.Reader;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.URI;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;

/** One-sided reads that nothing can call back: each copies whatever the source holds when it lands. */
final class VirtualTransport implements KvTransport {
    private static final Duration LATE = Duration.ofSeconds(6);

    /** The one worker that cannot be read from, if any. */
    URI unreachable;

    private final World world;
    private final Faults faults;
    private final Map<String, MemorySegment> pools = new HashMap<>();

    VirtualTransport(World world, Faults faults) {
        this.world = world;
        this.faults = faults;
    }

    void register(String epoch, MemorySegment pool) {
        pools.put(epoch, pool);
    }

    @Override
    public Reader open(Peer prefill, String room, Exposure exposure) throws IOException {
        if (prefill.url().equals(unreachable)) {
            throw new IOException("no route to host");
        }
        return new Reader() {
            @Override
            public String name() {
                return "virtual";
            }

            @Override
            public CompletionStage<?> read(Block block, Destination destination) {
                return destination.fillFrom(host -> copy(block, host));
            }

            private CompletionStage<?> copy(Block block, MemorySegment destination) {
                var result = new CompletableFuture<Void>();
                world.after(world.upTo(world.chance(faults.lateRead) ? LATE : faults.latency), () -> {
                    destination.copyFrom(pools.get(prefill.epoch()).asSlice(block.offset(), destination.byteSize()));
                    if (world.chance(faults.corruptRead)) {
                        flipBit(world, destination);
                    }
                    if (world.chance(faults.failedRead)) {
                        result.completeExceptionally(new IOException("the read failed"));
                    } else {
                        result.complete(null);
                    }
                });
                return result;
            }

            @Override
            public void close() {}
        };
    }

    static void flipBit(World world, MemorySegment bytes) {
        long at = world.random.nextLong(bytes.byteSize());
        bytes.set(ValueLayout.JAVA_BYTE, at, (byte) (bytes.get(ValueLayout.JAVA_BYTE, at) ^ 1));
    }
}
