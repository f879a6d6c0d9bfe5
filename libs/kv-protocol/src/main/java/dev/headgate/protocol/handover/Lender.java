package dev.headgate.protocol.handover;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.Outgoing;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.message.Exposure;
import dev.headgate.protocol.message.Failure;
import dev.headgate.protocol.message.FromPrefill;
import dev.headgate.protocol.message.Progress;
import dev.headgate.protocol.message.ToPrefill;
import dev.headgate.protocol.message.Token;
import dev.headgate.protocol.net.Channel;
import dev.headgate.protocol.net.Loop;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Prefill's side of a transfer session: announces finished blocks with their checksums, and confirms the lease.
 *
 * <p>The lease is the open stream. The owner keeps the blocks pinned until the stream closes, and only an open stream
 * can carry the confirmation; so a confirmation proves, without any clock, that no block was reused during a read.
 */
public final class Lender {
    private final Loop loop;
    private final Executor background;
    private final KvPool pool;
    private final Channel<ToPrefill, FromPrefill> channel;
    private final int heldPages;
    private Slots slots = new Slots(new int[0], Slots.NO_TAIL);
    private @Nullable Exposure unsent;
    private int nextPage;
    private boolean offeredAll;

    /** @param background must run tasks in the order given, which is the order of the announcements */
    public Lender(
            Loop loop,
            Executor background,
            KvPool pool,
            Exposure exposure,
            Channel<ToPrefill, FromPrefill> channel,
            int heldPages) {
        this.loop = loop;
        this.background = background;
        this.pool = pool;
        this.unsent = exposure;
        this.channel = channel;
        this.heldPages = heldPages;
        this.nextPage = heldPages;
    }

    /** Announces the pages that are now full and, with the first tokens, the last page and the recurrent state. */
    public void offer(Slots where, Progress progress, List<Token> firstTokens) {
        offer(where, progress, firstTokens, _ -> new int[0]);
    }

    /** @param known the checksums of a full page's slices, which spare reading it, or none. Any thread may ask. */
    public void offer(Slots where, Progress progress, List<Token> firstTokens, IntFunction<int[]> known) {
        CacheLayout layout = pool.shape().layout();
        slots = where;
        offeredAll = !firstTokens.isEmpty();
        int from = nextPage;
        int finished = offeredAll
                ? layout.pagesFor(progress.computedTokens())
                : progress.computedTokens() / layout.pageTokens();
        int to = Math.max(from, finished);
        boolean withState = offeredAll && layout.tail() != null;
        nextPage = to;
        Exposure exposure = unsent;
        unsent = null;
        background.execute(() -> {
            List<Block> blocks = new ArrayList<>();
            int page = from;
            for (; page < to && known.apply(page).length > 0; page++) {
                blocks.add(new Block(
                        Block.Kind.PAGE,
                        page,
                        pool.offset(Block.Kind.PAGE, where.of(Block.Kind.PAGE, page)),
                        known.apply(page)));
            }
            blocks.addAll(describe(where, Block.Kind.PAGE, page, to));
            if (withState) {
                blocks.addAll(describe(where, Block.Kind.TAIL, 0, 1));
            }
            loop.execute(() -> channel.send(new FromPrefill.Announce(progress, blocks, firstTokens, exposure)));
        });
    }

    /** The bytes of an offered block, for transports that need prefill to serve them. */
    public @Nullable MemorySegment pinned(Block.Kind kind, int index) {
        return offered(kind, index) ? pool.block(kind, slots.of(kind, index)) : null;
    }

    /** The same, to be read on any thread. */
    public @Nullable Supplier<Outgoing> find(Block.Kind kind, int index) {
        Slots where = slots;
        return offered(kind, index) ? () -> pool.outgoing(kind, where.of(kind, index)) : null;
    }

    private boolean offered(Block.Kind kind, int index) {
        return switch (kind) {
            case PAGE -> index >= heldPages && index < nextPage;
            case TAIL -> offeredAll && slots.tail() != Slots.NO_TAIL;
        };
    }

    /** Answers decode's release and ends the transfer session. The owner may unpin the blocks afterwards. */
    public void confirm() {
        channel.sendAndClose(
                offeredAll
                        ? new FromPrefill.Confirm()
                        : new Failure(
                                Failure.Cause.INVALID_REQUEST,
                                "the transfer session was released before its last block"));
    }

    private List<Block> describe(Slots where, Block.Kind kind, int from, int to) {
        int[] chosen =
                IntStream.range(from, to).map(index -> where.of(kind, index)).toArray();
        int[][] checksums = pool.checksums(kind, chosen);
        return IntStream.range(0, chosen.length)
                .mapToObj(i -> new Block(kind, from + i, pool.offset(kind, chosen[i]), checksums[i]))
                .toList();
    }
}
