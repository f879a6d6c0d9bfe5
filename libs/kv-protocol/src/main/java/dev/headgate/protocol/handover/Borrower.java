package dev.headgate.protocol.handover;

import static java.util.Objects.requireNonNull;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FromPrefill;
import dev.headgate.protocol.message.Peer;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.ToPrefill;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Loop;
import dev.headgate.protocol.net.Network;
import dev.headgate.protocol.net.Route;
import dev.headgate.protocol.transport.Destination;
import dev.headgate.protocol.transport.KvTransport;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Decode's side of a transfer session: reads each announced block into reserved slots, checks it, and releases the
 * session. The blocks count only once prefill has confirmed the lease.
 */
public final class Borrower {
    /** Enough to overlap one block's checksum with the next one's copy. */
    private static final int MAX_PENDING_READS = 4;

    /** What all of a decode worker's transfer sessions share. */
    public record Context(Loop loop, Executor background, Network network, KvTransport transport, KvPool pool) {}

    public interface Listener {
        void onProgress(Progress progress);

        /** Comes before the blocks are confirmed: prefill sampled these from its own KV. */
        void onFirstTokens(List<Token> tokens);

        void onRead(String transport, long bytes);

        /** The slots hold the whole prompt's KV, and no read is pending. */
        void onConfirmed();

        /** The slots hold nothing of use, and stay quarantined until {@link #onAbandoned}. */
        void onFailed(Failure failure);

        /** After a failure or a cancellation: no read can land any more, so the slots may be reused. */
        void onAbandoned();
    }

    private enum State {
        /** Announcements are still to come. */
        READING,
        /** The last announcement has come. */
        FINISHING,
        RELEASED,
        /** Failed or cancelled, with reads that may yet land. */
        QUARANTINED,
        ENDED
    }

    private final Context context;
    private final Peer prefill;
    private final String sessionId;
    private final Slots slots;
    private final int totalPages;
    private final int[] seals;
    private final Listener listener;
    private final Channel<FromPrefill, ToPrefill> channel;
    private final Queue<Block> unread = new ArrayDeque<>();
    private KvTransport.@Nullable Reader reader;
    private @Nullable Exposure exposure;
    private State state = State.READING;
    private int nextPage;
    private boolean stateAnnounced;
    private int pendingReads;
    private long readingSinceNanos;
    private long readingNanos;

    /** Opens the transfer session. */
    public Borrower(Context context, Peer prefill, ToPrefill.Open open, Slots slots, Listener listener) {
        this.context = context;
        this.prefill = prefill;
        this.sessionId = open.room();
        this.slots = slots;
        this.totalPages =
                context.pool().shape().layout().pagesFor(open.generation().knownTokens());
        this.seals = new int[totalPages];
        this.nextPage = open.heldPages();
        this.listener = listener;
        this.channel = Channel.connect(context.loop(), context.network(), prefill.url(), Route.ROOM, new Answers());
        channel.send(open);
    }

    public void cancel() {
        if (active()) {
            quarantine();
        }
    }

    /** For how long reads have been under way, without the waits for prefill between them. */
    public Duration readingTime() {
        return Duration.ofNanos(readingNanos);
    }

    /** Of a page that it has read. Once the lease is confirmed, any thread may ask. */
    public int sealOf(int page) {
        return seals[page];
    }

    private boolean active() {
        return state != State.QUARANTINED && state != State.ENDED;
    }

    private void announced(FromPrefill.Announce announce) {
        exposure = exposure == null ? announce.exposure() : exposure;
        if (state != State.READING
                || exposure == null
                || !announce.blocks().stream().allMatch(this::accept)) {
            fail(Failure.Cause.KV_DAMAGED, "prefill announced a block out of order");
            return;
        }
        boolean last = !announce.firstTokens().isEmpty();
        if (last && (nextPage < totalPages || stateAnnounced != (slots.tail() != Slots.NO_TAIL))) {
            fail(Failure.Cause.KV_DAMAGED, "prefill left out part of the cache");
            return;
        }
        listener.onProgress(announce.progress());
        if (last) {
            state = State.FINISHING;
            listener.onFirstTokens(announce.firstTokens());
        }
        advance();
    }

    private boolean accept(Block block) {
        unread.add(block);
        if (block.kind() == Block.Kind.PAGE) {
            return block.index() == nextPage++ && nextPage <= totalPages;
        }
        boolean expected = !stateAnnounced && slots.tail() != Slots.NO_TAIL;
        stateAnnounced = true;
        return expected;
    }

    private void advance() {
        while (active() && pendingReads < MAX_PENDING_READS && !unread.isEmpty()) {
            read(unread.remove());
        }
        if (pendingReads > 0) {
            return;
        }
        if (state == State.FINISHING) {
            state = State.RELEASED;
            channel.send(new ToPrefill.Release());
        } else if (state == State.QUARANTINED) {
            end();
            listener.onAbandoned();
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // the last stage handles every outcome
    private void read(Block block) {
        if (reader == null) {
            try {
                reader = context.transport().open(prefill, sessionId, requireNonNull(exposure));
            } catch (IOException e) {
                fail(Failure.Cause.PREFILL_LOST, "cannot open the KV transport: " + e.getMessage());
                return;
            }
        }
        KvTransport.Reader used = reader;
        int slot = slots.of(block.kind(), block.index());
        KvPool pool = context.pool();
        var destination = new Destination(
                pool.memory(), pool.offset(block.kind(), slot), pool.blockBytes(block.kind()), context.background());
        if (pendingReads++ == 0) {
            readingSinceNanos = context.loop().nanoTime();
        }
        reader.read(block, destination)
                .thenApplyAsync(_ -> pool.checksums(block.kind(), slot), context.background())
                .whenCompleteAsync(
                        (checksums, error) -> {
                            if (--pendingReads == 0) {
                                readingNanos += context.loop().nanoTime() - readingSinceNanos;
                            }
                            if (error != null) {
                                Throwable cause = error instanceof CompletionException ? error.getCause() : error;
                                fail(Failure.Cause.PREFILL_LOST, "reading " + name(block) + " failed: " + cause);
                            } else {
                                listener.onRead(used.name(), destination.bytes());
                                int slice = Arrays.mismatch(checksums, block.checksums());
                                if (slice >= 0) {
                                    fail(
                                            Failure.Cause.KV_DAMAGED,
                                            name(block) + " has a wrong checksum in slice " + slice);
                                } else if (block.kind() == Block.Kind.PAGE) {
                                    seals[block.index()] = KvPool.sealOf(checksums);
                                }
                            }
                            advance();
                        },
                        context.loop());
    }

    private static String name(Block block) {
        return block.kind() == Block.Kind.PAGE ? "page " + block.index() : "the recurrent state";
    }

    private void confirmed() {
        if (state == State.RELEASED) {
            end();
            listener.onConfirmed();
        } else {
            fail(Failure.Cause.KV_DAMAGED, "prefill confirmed a lease that was not released");
        }
    }

    private void fail(Failure.Cause cause, String message) {
        if (active()) {
            quarantine();
            listener.onFailed(new Failure(cause, message));
        }
    }

    private void quarantine() {
        state = State.QUARANTINED;
        channel.close();
        context.loop().execute(this::advance);
    }

    private void end() {
        state = State.ENDED;
        channel.close();
        if (reader != null) {
            reader.close();
        }
    }

    private final class Answers implements Channel.Listener<FromPrefill> {
        @Override
        public void onMessage(FromPrefill message) {
            switch (message) {
                case FromPrefill.Announce announce -> announced(announce);
                case FromPrefill.Confirm _ -> confirmed();
                case Failure(Failure.Cause cause, String text) ->
                    fail(
                            // The router reads these two as faults of the decode worker that reports them.
                            cause == Failure.Cause.UNAVAILABLE || cause == Failure.Cause.ENGINE_FAILED
                                    ? Failure.Cause.PREFILL_LOST
                                    : cause,
                            "prefill: " + text);
            }
        }

        @Override
        public void onLost(String reason) {
            fail(Failure.Cause.PREFILL_LOST, "lost the transfer session on " + prefill.url() + ": " + reason);
        }
    }
}
