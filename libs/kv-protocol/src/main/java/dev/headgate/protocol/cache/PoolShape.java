package dev.headgate.protocol.cache;

/** The size of one worker's pool: its pages, then its recurrent states, in one run of bytes. */
public record PoolShape(CacheLayout layout, int pages, int tails) {

    public long bytes() {
        return pages * layout.blockBytes(Block.Kind.PAGE) + tails * layout.blockBytes(Block.Kind.TAIL);
    }

    /** What each of a worker's ranks holds of it. */
    public PoolShape ofRank(int ranks) {
        return new PoolShape(layout.heldBy(1, ranks), pages, tails);
    }
}
