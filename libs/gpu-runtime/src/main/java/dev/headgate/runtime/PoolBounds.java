package dev.headgate.runtime;

import java.util.Objects;

/** The slots that a step's spans may name. */
public record PoolBounds(int pageTokens, int pages, int tails) {
    /** Of a step that has no cache. */
    public static final PoolBounds NONE = new PoolBounds(1, 0, 0);

    /** For one more operation of a step, which must use the same pool as those before it. */
    public PoolBounds and(PoolBounds next) {
        if (!equals(NONE) && (pageTokens != next.pageTokens || pages != next.pages)) {
            throw new IllegalArgumentException("a step cannot use both " + this + " and " + next);
        }
        return tails > next.tails ? this : next;
    }

    /** How much of a span's page table is in use. */
    public int pagesOf(Span span) {
        return pages == 0 ? 0 : Math.ceilDiv(span.end(), pageTokens);
    }

    public void check(Span span) {
        for (int page = pagesOf(span) - 1; page >= 0; page--) {
            Objects.checkIndex(span.pages()[page], pages);
        }
        if (tails > 0) {
            Objects.checkIndex(span.tail(), tails);
        }
    }
}
