package dev.headgate.runtime;

import java.util.Objects;

/** One of several equal runs of something: a rank's share of heads, rows or experts. */
public record Shard(int index, int count) {
    public static final Shard WHOLE = new Shard(0, 1);

    public Shard {
        Objects.checkIndex(index, count);
    }

    public int size(int whole) {
        if (whole % count != 0) {
            throw new IllegalArgumentException(count + " does not divide " + whole);
        }
        return whole / count;
    }

    public int first(int whole) {
        return index * size(whole);
    }

    /** This rank's share of something that is cut into only {@code parts}, each of which several ranks hold. */
    public Shard coarsened(int parts) {
        return new Shard(index / new Shard(0, parts).size(count), parts);
    }
}
