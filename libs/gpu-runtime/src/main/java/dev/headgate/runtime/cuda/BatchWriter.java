package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Draw;
import dev.headgate.runtime.Span;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Lays out spans in one pinned buffer, as the structs that the kernels read, and checks all that they use as an address. */
final class BatchWriter {
    private static final int ROW_INTS = 6;
    private static final int TILE_INTS = 3;
    private static final int PIECE_INTS = 3;
    private static final int DRAW_INTS = 15;
    private static final int TILE_QUERIES = 64;

    /** For page tables, penalised tokens, biases and masks, beyond what the largest single span needs. */
    private static final int SPARE_TABLE_INTS = 1 << 20;

    private static final int INERT = -1;

    private final Recording recording;
    private final Cuda cuda;
    private final long stream;
    private final long tableCapacity;
    private final MemorySegment host;
    private final long device;

    /** For each token: 0 if unseen, else 1 plus the times that it was output. All zero between uses. */
    private final int[] counts;

    BatchWriter(Context context, long stream, Recording recording) {
        this.recording = recording;
        this.cuda = context.cuda;
        this.stream = stream;
        this.tableCapacity =
                recording.pool().pages() + 5L * (1 + Span.MAX_CHECKS) * recording.vocabulary() + SPARE_TABLE_INTS;
        long tilesPerRow = Math.ceilDiv(recording.group(), TILE_QUERIES);
        long ints = recording.maxRows() * (ROW_INTS + tilesPerRow * TILE_INTS)
                + recording.maxDraws() * (1L + DRAW_INTS)
                + (long) recording.reaches().size() * KeyPieces.room(recording.maxRows()) * PIECE_INTS
                + tableCapacity;
        this.host = context.allocatePinned(ints * Integer.BYTES);
        this.device = context.allocate(ints * Integer.BYTES);
        this.counts = new int[recording.vocabulary()];
    }

    /** How many spans from the start of the list fit in one pass, which is at least one. */
    int fitting(List<Span> spans) {
        long tableInts = 0;
        int draws = 0;
        for (int i = 0; i < spans.size(); i++) {
            Span span = spans.get(i);
            tableInts += pages(span) + (1 + span.checks().size()) * drawTableInts(span);
            draws += span.picks().size();
            if (i > 0 && (tableInts > tableCapacity || draws > recording.maxDraws())) {
                return i;
            }
        }
        return spans.size();
    }

    /**
     * Queues the upload. The last pass must have finished.
     *
     * @param inert how many more rows to decode, which touch no page
     */
    BatchMetadata write(List<Span> spans, int inert) {
        int rows = inert;
        int singles = inert;
        int tiles = 0;
        int draws = inert;
        for (Span span : spans) {
            rows += span.count();
            singles += tiles(span) == 0 ? span.count() : 0;
            tiles += tiles(span);
            draws += span.picks().size();
        }
        Objects.checkIndex(draws, recording.maxDraws() + 1);
        var sections = new Sections(rows, singles, tiles, draws);
        int row = 0;
        for (Span span : spans) {
            sections.add(span, row);
            row += span.count();
        }
        for (; row < rows; row++) {
            sections.rows.put(0).put(INERT).put(0).put(0).put(0).put(0);
            sections.addSingle(row, 0);
            sections.addDraw(new Draw(0, 0, 1, 0, 0, 0, 1, 0, 0, -1), row, 0, 0);
        }
        return sections.upload();
    }

    private int tiles(Span span) {
        return span.count() == 1 ? 0 : Math.ceilDiv(span.count() * recording.group(), TILE_QUERIES);
    }

    private int pages(Span span) {
        return recording.pool().pagesOf(span);
    }

    private long drawTableInts(Span span) {
        Draw draw = span.draw();
        return draw == null
                ? 0
                : (draw.penalized() ? 2L * Math.min(span.end(), counts.length) : 0)
                        + 2L * draw.bias().size()
                        + (draw.allowed() == null ? 0 : maskInts());
    }

    private int maskInts() {
        return Math.ceilDiv(counts.length, Integer.SIZE);
    }

    private final class Cursor {
        final long start;
        long next;

        Cursor(long start) {
            this.start = start;
            this.next = start;
        }

        Cursor put(int value) {
            host.setAtIndex(ValueLayout.JAVA_INT, next++, value);
            return this;
        }

        Cursor putFloat(float value) {
            return put(Float.floatToRawIntBits(value));
        }

        int written() {
            return (int) (next - start);
        }

        long address() {
            return device + start * Integer.BYTES;
        }
    }

    private final class Sections {
        final Cursor rows = new Cursor(0);
        final List<KeyPieces.Single> singles = new ArrayList<>();
        final Cursor pieces;
        final Cursor tiles;
        final Cursor drawnRows;
        final Cursor draws;
        final Cursor tables;

        Sections(int rowCount, int singleCount, int tileCount, int drawCount) {
            pieces = new Cursor((long) rowCount * ROW_INTS);
            tiles = new Cursor(
                    pieces.start + (long) recording.reaches().size() * KeyPieces.room(singleCount) * PIECE_INTS);
            drawnRows = new Cursor(tiles.start + (long) tileCount * TILE_INTS);
            draws = new Cursor(drawnRows.start + drawCount);
            tables = new Cursor(draws.start + (long) drawCount * DRAW_INTS);
        }

        void add(Span span, int firstRow) {
            recording.pool().check(span);
            int table = tables.written();
            for (int page = 0; page < pages(span); page++) {
                tables.put(span.pages()[page]);
            }
            for (int position = span.from(); position < span.end(); position++) {
                rows.put(Objects.checkIndex(span.tokens()[position], counts.length))
                        .put(position)
                        .put(table)
                        .put(span.tail())
                        .put(span.from())
                        .put(span.end());
                if (tiles(span) == 0) {
                    addSingle(firstRow + position - span.from(), position + 1);
                }
            }
            // Last queries first, since they see the most keys.
            for (int tile = tiles(span) - 1; tile >= 0; tile--) {
                tiles.put(firstRow).put(span.count()).put(tile * TILE_QUERIES);
            }
            for (Span.Pick pick : span.picks()) {
                int seen = tables.written();
                if (pick.draw().penalized()) {
                    addSeen(
                            span.tokens(),
                            span.from() + pick.row() + 1,
                            pick.draw().promptTokens());
                }
                addDraw(pick.draw(), firstRow + pick.row(), seen, (tables.written() - seen) / 2);
            }
        }

        void addSingle(int row, int length) {
            singles.add(new KeyPieces.Single(row, length));
        }

        private void addSeen(int[] tokens, int length, int promptTokens) {
            for (int i = 0; i < length; i++) {
                counts[tokens[i]] = Math.max(counts[tokens[i]], 1) + (i >= promptTokens ? 1 : 0);
            }
            for (int i = 0; i < length; i++) {
                if (counts[tokens[i]] > 0) {
                    tables.put(tokens[i]).put(counts[tokens[i]] - 1);
                    counts[tokens[i]] = 0;
                }
            }
        }

        void addDraw(Draw draw, int row, int seen, int seenCount) {
            drawnRows.put(row);
            draws.putFloat(draw.temperature())
                    .putFloat(draw.topP())
                    .putFloat(draw.minP())
                    .putFloat(draw.presencePenalty())
                    .putFloat(draw.frequencyPenalty())
                    .putFloat(draw.repetitionPenalty())
                    .putFloat((float) draw.uniform())
                    .put(draw.topK())
                    .put(alternatives(draw, counts.length))
                    .put(seen)
                    .put(seenCount)
                    .put(tables.written())
                    .put(draw.bias().size());
            draw.bias()
                    .forEach((token, bias) ->
                            tables.put(Objects.checkIndex(token, counts.length)).putFloat(bias));
            int[] allowed = draw.allowed();
            draws.put(allowed == null ? -1 : tables.written())
                    .put(draw.forced() == Draw.FREE ? Draw.FREE : Objects.checkIndex(draw.forced(), counts.length));
            if (allowed != null) {
                MemorySegment.copy(allowed, 0, host, ValueLayout.JAVA_INT, tables.next * Integer.BYTES, maskInts());
                tables.next += maskInts();
            }
        }

        BatchMetadata upload() {
            Map<KeyPieces.Reach, Long> piecesByReach = new HashMap<>();
            for (KeyPieces.Reach reach : recording.reaches()) {
                long end = pieces.next + (long) KeyPieces.room(singles.size()) * PIECE_INTS;
                piecesByReach.put(reach, device + pieces.next * Integer.BYTES);
                KeyPieces.cut(singles, reach)
                        .forEach(piece ->
                                pieces.put(piece.row()).put(piece.split()).put(piece.splits()));
                while (pieces.next < end) {
                    pieces.put(0);
                }
            }
            cuda.upload(device, host.asSlice(0, tables.next * Integer.BYTES), stream);
            return new BatchMetadata(
                    rows.written() / ROW_INTS,
                    singles.size(),
                    tiles.written() / TILE_INTS,
                    drawnRows.written(),
                    rows.address(),
                    piecesByReach,
                    tiles.address(),
                    drawnRows.address(),
                    draws.address(),
                    tables.address());
        }
    }

    /** Negative if it wants no logprobs. */
    static int alternatives(Draw draw, int vocabulary) {
        int wanted = Math.min(draw.topLogprobs(), vocabulary);
        if (wanted > KernelSource.MAX_ALTERNATIVES) {
            throw new IllegalArgumentException(
                    "at most " + KernelSource.MAX_ALTERNATIVES + " logprobs can be reported");
        }
        return wanted;
    }
}
