package dev.headgate.engine.cache;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.KvPool;
import dev.headgate.protocol.cache.Slots;
import dev.headgate.protocol.cache.TokenChain;
import dev.headgate.protocol.message.Held;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** The pool's pages and tails, with the prefix cache over both. Sequences hold their share through a {@link Lease}. */
public final class PagedCache {
    /**
     * What the cache holds of a sequence. Its last token never counts, since that must be run to get logits.
     *
     * @param pages leading pages that are present
     * @param resumablePages those from whose end computing can go on: with a tail, only up to a saved one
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

    /** A sequence's own, and one for it to save. */
    private static final int TAILS_PER_LEASE = 2;

    private final Stores stores;
    private final SlotPool pages;
    private final SlotPool tails;
    private final Saver saver;
    private final KvPool pool;
    private final CacheLayout layout;

    PagedCache(Stores stores, Saver saver) {
        this.stores = stores;
        this.pages = stores.pages();
        this.tails = stores.tails();
        this.saver = saver;
        this.pool = stores.pool();
        this.layout = stores.layout();
    }

    public int pagesInUse() {
        return pages.inUse();
    }

    public int tailsInUse() {
        return tails.inUse();
    }

    public Match match(TokenChain chain) {
        int present = 0;
        int resumable = 0;
        while (present < chain.reusablePages() && pages.find(chain.key(Block.Kind.PAGE, present)) != SlotPool.NONE) {
            present++;
            if (layout.tail() == null || savedTail(chain, present) != SlotPool.NONE) {
                resumable = present;
            }
        }
        return new Match(present, resumable);
    }

    /**
     * Takes room for the whole chain, or nothing. Of the pages that {@code reuse} counts, those that are present are
     * shared, and the tail saved where it can resume, if there is one, is restored.
     *
     * @param sparePages how many pages must stay available afterwards
     */
    public Optional<Lease> reserve(TokenChain chain, Match reuse, int sparePages) {
        int[] table = new int[layout.pagesFor(chain.length())];
        Arrays.setAll(
                table, page -> page < reuse.pages() ? pages.find(chain.key(Block.Kind.PAGE, page)) : SlotPool.NONE);
        int[] shared = IntStream.of(table).filter(slot -> slot != SlotPool.NONE).toArray();
        long needed = table.length - IntStream.of(shared).filter(pages::isInUse).count();
        boolean tailed = layout.tail() != null;
        if (needed + sparePages > pages.available() || (tailed && tails.available() < TAILS_PER_LEASE)) {
            return Optional.empty();
        }
        IntStream.of(shared).forEach(slot -> share(Block.Kind.PAGE, slot));
        boolean pagesSaved = saver.makeWay(Block.Kind.PAGE, table.length - shared.length);
        boolean tailsSaved = !tailed || saver.makeWay(Block.Kind.TAIL, TAILS_PER_LEASE);
        if (!pagesSaved || !tailsSaved) {
            release(shared);
            return Optional.empty();
        }
        Arrays.setAll(table, page -> table[page] == SlotPool.NONE ? allocate(Block.Kind.PAGE) : table[page]);
        return Optional.of(new Lease(chain, table, tailed ? takeTail(chain, reuse) : Slots.NO_TAIL, reuse));
    }

    private int takeTail(TokenChain chain, Match reuse) {
        int saved = savedTail(chain, reuse.resumablePages());
        if (saved == SlotPool.NONE) {
            return allocate(Block.Kind.TAIL);
        }
        share(Block.Kind.TAIL, saved);
        int own = allocate(Block.Kind.TAIL);
        pool.copy(Block.Kind.TAIL, saved, own);
        tails.release(saved);
        return own;
    }

    private int savedTail(TokenChain chain, int pagesBefore) {
        return pagesBefore == 0 ? SlotPool.NONE : tails.find(chain.key(Block.Kind.TAIL, pagesBefore - 1));
    }

    private void share(Block.Kind kind, int slot) {
        stores.device(kind).retain(slot);
        saver.reused(kind, slot);
    }

    private int allocate(Block.Kind kind) {
        int slot = stores.device(kind).allocate();
        saver.taken(kind, slot);
        return slot;
    }

    /** Last page first, so that a prefix is evicted from its end. */
    private void release(int[] table) {
        for (int page = table.length - 1; page >= 0; page--) {
            pages.release(table[page]);
        }
    }

    /** One sequence's pages and tail. Close it only once no kernel or transfer can touch them. */
    public final class Lease implements AutoCloseable {
        private final TokenChain chain;
        private final int tail;
        private final Match reuse;
        private int[] table;
        private int publishedPages;

        /** The pages before its last passing tail; 0 without one. */
        private int passingPages;

        private Lease(TokenChain chain, int[] table, int tail, Match reuse) {
            this.chain = chain;
            this.table = table;
            this.tail = tail;
            this.reuse = reuse;
            this.publishedPages = reuse.pages();
        }

        /** A snapshot: growing replaces the table, and never changes it. */
        public Slots slots() {
            return new Slots(table, tail);
        }

        /** What a new lease took from the cache. */
        public Held held() {
            List<Held.Sealed> shared = IntStream.of(table)
                    .limit(reuse.pages())
                    .mapToObj(slot -> new Held.Sealed(pool.offset(Block.Kind.PAGE, slot), pages.seal(slot)))
                    .toList();
            int saved = savedTail(chain, reuse.resumablePages());
            return saved == SlotPool.NONE
                    ? new Held(shared, null, 0)
                    : new Held(
                            shared,
                            new Held.Sealed(pool.offset(Block.Kind.TAIL, tail), tails.seal(saved)),
                            reuse.resumablePages());
        }

        /**
         * Checks what a new lease took from the cache, and drops from the cache whatever has changed. A hand-over could
         * not tell: its checksums would be taken of the damaged bytes.
         *
         * @return how many blocks were damaged; unless none was, the lease must not be used
         */
        public int discardDamaged() {
            int damaged = 0;
            int[] seals = pool.seals(Block.Kind.PAGE, Arrays.copyOf(table, reuse.pages()));
            for (int page = 0; page < seals.length; page++) {
                if (seals[page] != pages.seal(table[page])) {
                    pages.forget(table[page]);
                    damaged++;
                }
            }
            int saved = savedTail(chain, reuse.resumablePages());
            if (saved != SlotPool.NONE && pool.seals(Block.Kind.TAIL, tail)[0] != tails.seal(saved)) {
                tails.forget(saved);
                damaged++;
            }
            return damaged;
        }

        /** Makes room for one more token after {@code tokens}. */
        public Growth growPast(int tokens) {
            if (tokens < table.length * layout.pageTokens()) {
                return Growth.GRANTED;
            }
            if (pages.available() == 0) {
                return Growth.EXHAUSTED;
            }
            if (!saver.makeWay(Block.Kind.PAGE, 1)) {
                return Growth.SOON;
            }
            table = Arrays.copyOf(table, table.length + 1);
            table[table.length - 1] = allocate(Block.Kind.PAGE);
            return Growth.GRANTED;
        }

        /** Offers the full pages among the first {@code tokens} to other sequences. */
        public void publish(int tokens) {
            int fullPages = tokens / layout.pageTokens();
            if (fullPages > publishedPages) {
                for (int seal : pool.seals(Block.Kind.PAGE, Arrays.copyOfRange(table, publishedPages, fullPages))) {
                    adopt(publishedPages++, seal);
                }
            }
        }

        /** Offers one page whose seal is known. */
        void adopt(int page, int seal) {
            if (pages.publish(table[page], chain.key(Block.Kind.PAGE, page), seal)) {
                saver.published(Block.Kind.PAGE, table[page]);
            }
        }

        /**
         * Keeps a copy of the tail, which has just reached the page boundary at {@code tokens}.
         *
         * @param passing whether this sequence's next copy replaces it, so that long outputs do not flush the rest
         */
        public void saveTail(int tokens, boolean passing) {
            int pagesBefore = tokens / layout.pageTokens();
            if (savedTail(chain, pagesBefore) != SlotPool.NONE) {
                return;
            }
            int previous = savedTail(chain, passingPages);
            if (previous != SlotPool.NONE) {
                tails.forget(previous);
            }
            passingPages = passing ? pagesBefore : 0;
            // reserve() always leaves one tail available.
            int copy = allocate(Block.Kind.TAIL);
            pool.copy(Block.Kind.TAIL, tail, copy);
            tails.publish(copy, chain.key(Block.Kind.TAIL, pagesBefore - 1), pool.seals(Block.Kind.TAIL, copy)[0]);
            tails.release(copy);
            if (!passing) {
                saver.published(Block.Kind.TAIL, copy);
            }
        }

        @Override
        public void close() {
            release(table);
            if (tail != Slots.NO_TAIL) {
                tails.release(tail);
            }
            // It is the last now: the next turn, or the sequence itself after a preemption, goes on from there.
            int passing = savedTail(chain, passingPages);
            if (passing != SlotPool.NONE) {
                saver.published(Block.Kind.TAIL, passing);
            }
            saver.finished(chain, publishedPages);
        }
    }
}
