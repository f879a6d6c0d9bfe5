package dev.headgate.runtime;

import static java.util.Objects.requireNonNullElse;

/** The first failure among a worker's ranks. Those that follow from it are not reported. */
public final class RankFailure extends RuntimeException {
    private static final long serialVersionUID = 1;

    RankFailure(Shard rank, Throwable cause) {
        super(
                "rank " + rank.index() + " of " + rank.count() + " failed: "
                        + requireNonNullElse(cause.getMessage(), cause),
                cause);
    }
}
