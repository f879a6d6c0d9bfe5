package dev.headgate.protocol.cache;

import java.nio.ByteBuffer;

/**
 * Names a page by its tokens and all the tokens before them. It is 128 bits of SHA-256, so equal hashes can be taken
 * for equal prefixes even when a client chooses the tokens.
 */
public record PrefixHash(long high, long low) {
    public static final PrefixHash EMPTY = new PrefixHash(0, 0);

    /** The hash of this prefix followed by {@code count} tokens that start at {@code from}. */
    public PrefixHash extend(int[] tokens, int from, int count) {
        ByteBuffer input = ByteBuffer.allocate(2 * Long.BYTES + count * Integer.BYTES)
                .putLong(high)
                .putLong(low);
        input.asIntBuffer().put(tokens, from, count);
        ByteBuffer digest = ByteBuffer.wrap(Sha256.newDigest().digest(input.array()));
        return new PrefixHash(digest.getLong(), digest.getLong());
    }

    /** A start for prefixes that share nothing with those that start here, or within another label. */
    public PrefixHash within(String label) {
        ByteBuffer input = ByteBuffer.allocate(2 * Long.BYTES + label.length() * Character.BYTES)
                .putLong(high)
                .putLong(low);
        input.asCharBuffer().put(label);
        // The digest's other half, or a label that spells a page's tokens would pass for that page.
        ByteBuffer digest = ByteBuffer.wrap(Sha256.newDigest().digest(input.array()));
        return new PrefixHash(digest.getLong(2 * Long.BYTES), digest.getLong(3 * Long.BYTES));
    }

    /** The key of the recurrent state that was saved at this prefix's end. */
    public PrefixHash tail() {
        return new PrefixHash(~high, ~low);
    }

    /** The 63 bits by which routers know it, with the lowest bit clear. A wrong match there costs only time. */
    public long brief() {
        return high & ~1L;
    }
}
