package dev.headgate.engine.cache;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Held;
import java.util.Arrays;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.concurrent.Executor;
import java.util.function.IntConsumer;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * The pool's pages and recurrent states, with the prefix cache over both. Sequences hold their share through a
 * {@link Lease}.
 */
public final class PagedCache {
    /**
     * What the cache holds of a sequence. Its last token never counts, since that must be run to get logits.
     *
     * @param pages leading pages that are present
     * @param resumablePages those from whose end computing can go on: with a recurrent state, only up to a saved one
     */
    public record Match(int pages, int resumablePages) {
        public Match resumable() {
            return new Match(resumablePages, resumablePages);
        }
    }

    public enum Growth {
        GRANTED,
        /** The page that it would get is still being saved. */
        SOON,
        EXHAUSTED
    }

    /** What a check read of the blocks that a lease reuses. */
    private record Found(List<int[]> checksums, boolean stateDamaged) {}

    /** A sequence's own, and one for it to save. */
    private static final int STATES_PER_LEASE = 2;

    /** Checking this much takes under a millisecond. */
    private static final long QUICK_CHECK_BYTES = 4 << 20;

    private final Executor checker;
    private final CacheStorage storage;
    private final SlotPool pages;
    private final SlotPool states;
    private final HostOffloader hostOffloader;
    private final KvPool pool;
    private final CacheLayout layout;

    PagedCache(CacheStorage storage, HostOffloader hostOffloader) {
        this.storage = storage;
        this.checker = storage.background().thread("cache-check");
        this.pages = storage.pages();
        this.states = storage.states();
        this.hostOffloader = hostOffloader;
        this.pool = storage.pool();
        this.layout = storage.layout();
    }

    public int pagesInUse() {
        return pages.inUse();
    }

    public int tailsInUse() {
        return states.inUse();
    }

    public Match match(TokenChain chain) {
        int present = 0;
        int resumable = 0;
        while (present < chain.reusablePages() && pages.find(chain.key(Block.Kind.PAGE, present)) != SlotPool.NONE) {
            present++;
            if (layout.tail() == null || savedState(chain, present) != SlotPool.NONE) {
                resumable = present;
            }
        }
        return new Match(present, resumable);
    }

    /**
     * Reserves pages for the whole chain, or nothing. Of the pages that {@code reuse} counts, those that are present
     * are shared, and the recurrent state saved where it can resume, if there is one, is restored.
     *
     * @param sparePages how many pages must stay available afterwards
     */
    public Optional<Lease> reserve(TokenChain chain, Match reuse, int sparePages) {
        int[] table = new int[layout.pagesFor(chain.length())];
        Arrays.setAll(
                table, page -> page < reuse.pages() ? pages.find(chain.key(Block.Kind.PAGE, page)) : SlotPool.NONE);
        int[] shared = IntStream.of(table).filter(slot -> slot != SlotPool.NONE).toArray();
        long needed = table.length - IntStream.of(shared).filter(pages::isInUse).count();
        boolean stateful = layout.tail() != null;
        if (needed + sparePages > pages.available() || (stateful && states.available() < STATES_PER_LEASE)) {
            return Optional.empty();
        }
        IntStream.of(shared).forEach(slot -> share(Block.Kind.PAGE, slot));
        boolean pagesSaved = hostOffloader.prepareToEvict(Block.Kind.PAGE, table.length - shared.length);
        boolean statesSaved = !stateful || hostOffloader.prepareToEvict(Block.Kind.TAIL, STATES_PER_LEASE);
        if (!pagesSaved || !statesSaved) {
            release(shared);
            return Optional.empty();
        }
        Arrays.setAll(table, page -> table[page] == SlotPool.NONE ? allocate(Block.Kind.PAGE) : table[page]);
        return Optional.of(new Lease(chain, table, stateful ? takeState(chain, reuse) : Slots.NO_TAIL, reuse));
    }

    /**
     * Offers the full pages of several sequences to the others. They are sealed together, since a GPU waits for each call.
     *
     * @param computed how many tokens each has
     */
    public void publish(SequencedMap<Lease, Integer> computed) {
        IntStream.Builder full = IntStream.builder();
        computed.forEach((lease, tokens) -> lease.unpublished(tokens).forEach(page -> full.add(lease.table[page])));
        int[] slots = full.build().toArray();
        if (slots.length > 0) {
            Iterator<int[]> checksums =
                    List.of(pool.checksums(Block.Kind.PAGE, slots)).iterator();
            computed.forEach((lease, tokens) -> lease.unpublished(tokens)
                    .forEach(page -> lease.adopt(lease.publishedPages++, lease.keep(page, checksums.next()))));
        }
    }

    public int pagesAvailable() {
        return pages.available();
    }

    private int takeState(TokenChain chain, Match reuse) {
        int saved = savedState(chain, reuse.resumablePages());
        if (saved == SlotPool.NONE) {
            return allocate(Block.Kind.TAIL);
        }
        share(Block.Kind.TAIL, saved);
        int own = allocate(Block.Kind.TAIL);
        pool.copy(Block.Kind.TAIL, saved, own);
        states.release(saved);
        return own;
    }

    private int savedState(TokenChain chain, int pagesBefore) {
        return pagesBefore == 0 ? SlotPool.NONE : states.find(chain.key(Block.Kind.TAIL, pagesBefore - 1));
    }

    private void share(Block.Kind kind, int slot) {
        storage.device(kind).retain(slot);
        hostOffloader.reused(kind, slot);
    }

    private int allocate(Block.Kind kind) {
        int slot = storage.device(kind).allocate();
        hostOffloader.taken(kind, slot);
        return slot;
    }

    /** Last page first, so that a prefix is evicted from its end. */
    private void release(int[] table) {
        for (int page = table.length - 1; page >= 0; page--) {
            pages.release(table[page]);
        }
    }

    /** One sequence's pages and recurrent state. Close it only once no kernel or transfer can touch them. */
    public final class Lease implements AutoCloseable {
        private final TokenChain chain;
        private final int state;
        private final Match reuse;
        private int[] table;
        private int publishedPages;
        private final int[][] checksums;
        private volatile boolean closed;

        /** The pages before the last recurrent state that it saved in passing; 0 without one. */
        private int passingPages;

        private Lease(TokenChain chain, int[] table, int state, Match reuse) {
            this.chain = chain;
            this.table = table;
            this.state = state;
            this.reuse = reuse;
            this.publishedPages = reuse.pages();
            this.checksums = new int[table.length][];
            Arrays.fill(checksums, new int[0]);
        }

        /** A snapshot: growing replaces the table, and never changes it. */
        public Slots slots() {
            return new Slots(table, state);
        }

        /** What a new lease took from the cache. */
        public Held held() {
            List<Held.Sealed> shared = IntStream.of(table)
                    .limit(reuse.pages())
                    .mapToObj(slot -> new Held.Sealed(pool.offset(Block.Kind.PAGE, slot), pages.seal(slot)))
                    .toList();
            int saved = savedState(chain, reuse.resumablePages());
            return saved == SlotPool.NONE
                    ? new Held(shared, null, 0)
                    : new Held(
                            shared,
                            new Held.Sealed(pool.offset(Block.Kind.TAIL, state), states.seal(saved)),
                            reuse.resumablePages());
        }

        /**
         * Checks what a new lease took from the cache, and drops from the cache whatever has changed. A KV transfer
         * could not tell: its checksums would be taken of the damaged bytes.
         *
         * @return how many blocks were damaged; unless none was, the lease must not be used
         */
        public int discardDamaged() {
            return discard(reading().get());
        }

        public boolean isQuickToCheck() {
            long stateBytes =
                    savedState(chain, reuse.resumablePages()) == SlotPool.NONE ? 0 : pool.blockBytes(Block.Kind.TAIL);
            return reuse.pages() * pool.blockBytes(Block.Kind.PAGE) + stateBytes <= QUICK_CHECK_BYTES;
        }

        /** The same as {@link #discardDamaged}, but another thread reads. Unless the lease is closed first, the engine's hears the count. */
        public void discardDamaged(IntConsumer damaged) {
            Supplier<Found> reading = reading();
            checker.execute(() -> {
                if (closed) {
                    return;
                }
                try {
                    Found found = reading.get();
                    storage.engine().execute(() -> {
                        if (!closed) {
                            damaged.accept(discard(found));
                        }
                    });
                } catch (RuntimeException | Error e) {
                    // It fails the engine, as it would have there.
                    storage.engine().execute(() -> {
                        throw e;
                    });
                }
            });
        }

        /** Notes where the reused blocks are, so that any thread can read them. */
        private Supplier<Found> reading() {
            int[] shared = Arrays.copyOf(table, reuse.pages());
            int saved = savedState(chain, reuse.resumablePages());
            int savedSeal = saved == SlotPool.NONE ? 0 : states.seal(saved);
            return () -> new Found(
                    List.of(pool.checksums(Block.Kind.PAGE, shared)),
                    saved != SlotPool.NONE && pool.seals(Block.Kind.TAIL, state)[0] != savedSeal);
        }

        private int discard(Found found) {
            int damaged = found.stateDamaged() ? 1 : 0;
            for (int page = 0; page < found.checksums().size(); page++) {
                if (keep(page, found.checksums().get(page)) != pages.seal(table[page])) {
                    pages.forget(table[page]);
                    damaged++;
                }
            }
            int saved = savedState(chain, reuse.resumablePages());
            if (found.stateDamaged() && saved != SlotPool.NONE) {
                states.forget(saved);
            }
            return damaged;
        }

        /** For each page that it began with, the checksums of its slices; none until it has been checked or sealed here. */
        public int[][] checksums() {
            return checksums;
        }

        /** Returns their seal. */
        private int keep(int page, int[] ofSlices) {
            if (page < checksums.length) {
                checksums[page] = ofSlices;
            }
            return KvPool.sealOf(ofSlices);
        }

        /** Reserves space for one more token after {@code tokens}. */
        public Growth growPast(int tokens) {
            if (tokens < table.length * layout.pageTokens()) {
                return Growth.GRANTED;
            }
            if (pages.available() == 0) {
                return Growth.EXHAUSTED;
            }
            if (!hostOffloader.prepareToEvict(Block.Kind.PAGE, 1)) {
                return Growth.SOON;
            }
            table = Arrays.copyOf(table, table.length + 1);
            table[table.length - 1] = allocate(Block.Kind.PAGE);
            return Growth.GRANTED;
        }

        /** Offers the full pages among the first {@code tokens} to other sequences. */
        public void publish(int tokens) {
            PagedCache.this.publish(new LinkedHashMap<>(Map.of(this, tokens)));
        }

        /** The same for pages that a KV transfer has just checked, which need not be read again. */
        public void publish(int tokens, IntUnaryOperator sealOfPage) {
            unpublished(tokens).forEach(page -> adopt(publishedPages++, sealOfPage.applyAsInt(page)));
        }

        private IntStream unpublished(int tokens) {
            return IntStream.range(publishedPages, tokens / layout.pageTokens());
        }

        /** Offers one page whose seal is known. */
        void adopt(int page, int seal) {
            if (pages.publish(table[page], chain.key(Block.Kind.PAGE, page), seal)) {
                hostOffloader.published(Block.Kind.PAGE, table[page]);
            }
        }

        /**
         * Keeps a copy of the recurrent state, which has just reached the page boundary at {@code tokens}.
         *
         * @param passing whether this sequence's next copy replaces it, so that long outputs do not flush the rest
         */
        public void saveTail(int tokens, boolean passing) {
            int pagesBefore = tokens / layout.pageTokens();
            if (savedState(chain, pagesBefore) != SlotPool.NONE) {
                return;
            }
            int previous = savedState(chain, passingPages);
            if (previous != SlotPool.NONE) {
                states.forget(previous);
            }
            passingPages = passing ? pagesBefore : 0;
            // reserve() always leaves one state slot available.
            int copy = allocate(Block.Kind.TAIL);
            pool.copy(Block.Kind.TAIL, state, copy);
            states.publish(copy, chain.key(Block.Kind.TAIL, pagesBefore - 1), pool.seals(Block.Kind.TAIL, copy)[0]);
            states.release(copy);
            if (!passing) {
                hostOffloader.published(Block.Kind.TAIL, copy);
            }
        }

        @Override
        public void close() {
            closed = true;
            release(table);
            if (state != Slots.NO_TAIL) {
                states.release(state);
            }
            // It is the last now: the next turn, or the sequence itself after a preemption, goes on from there.
            int passing = savedState(chain, passingPages);
            if (passing != SlotPool.NONE) {
                hostOffloader.published(Block.Kind.TAIL, passing);
            }
            hostOffloader.finished(chain, publishedPages);
        }
    }
}
