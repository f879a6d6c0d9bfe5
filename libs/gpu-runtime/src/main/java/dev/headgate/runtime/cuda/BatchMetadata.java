package dev.headgate.runtime.cuda;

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
        long singlesAt,
        long piecesAt,
        long tilesAt,
        long drawnRowsAt,
        long drawsAt,
        long tablesAt) {}
