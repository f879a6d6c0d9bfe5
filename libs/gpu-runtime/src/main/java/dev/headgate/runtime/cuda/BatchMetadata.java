package dev.headgate.runtime.cuda;

import static java.util.Objects.requireNonNull;

import java.util.Map;

/**
 * What varies between launches: counts, and the device addresses of the arrays that {@link BatchWriter} has filled. For
 * a decode step all of it follows from the batch size, which is what lets a graph be replayed.
 *
 * @param singles how many rows go through decode attention
 * @param tiles how many blocks of queries go through prefill attention
 */
record BatchMetadata(
        int rows,
        int singles,
        int tiles,
        int draws,
        long rowsAt,
        Map<KeyPieces.Reach, Long> piecesByReach,
        long tilesAt,
        long drawnRowsAt,
        long drawsAt,
        long tablesAt) {
    long piecesAt(KeyPieces.Reach reach) {
        return requireNonNull(piecesByReach.get(reach));
    }

    /** Some of them may not be in use. */
    int pieces() {
        return KeyPieces.room(singles);
    }

    /** The first so many include all that belong to rows with several. */
    int partialPieces() {
        return Math.min(pieces(), KeyPieces.MOST_PARTIAL);
    }
}
