package dev.headgate.protocol.cache;

/**
 * A page or a recurrent state that prefill offers for reading.
 *
 * @param index a page's place in the sequence; 0 for a recurrent state
 * @param offset where it lies in prefill's pool
 * @param checksums CRC-32C of each slice, so of each KV head
 */
public record Block(Kind kind, int index, long offset, int[] checksums) {

    public enum Kind {
        PAGE,
        /** A sequence's recurrent state: see {@link CacheLayout.Tail}. */
        TAIL
    }
}
