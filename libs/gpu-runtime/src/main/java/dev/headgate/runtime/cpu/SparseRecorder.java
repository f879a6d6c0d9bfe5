package dev.headgate.runtime.cpu;

import static dev.headgate.runtime.cpu.simd.AddressSpace.MEMORY;
import static dev.headgate.runtime.cpu.simd.Simd.LANES;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.Device.Constants;
import dev.headgate.runtime.Span;
import dev.headgate.runtime.SparseKv;
import dev.headgate.runtime.SparseOperations;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.SparseShape.Track;
import dev.headgate.runtime.cpu.simd.Panels;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Sparse attention on the CPU. No scratch grows with the context. */
final class SparseRecorder implements SparseOperations {
    /** A run of tokens is shared among the threads only if each then gets this many panels of keys. */
    private static final int PANELS_PER_THREAD = 8;

    private final ProgramBuilder builder;
    private final SparsePool cache;
    private final SparseShape shape;
    private final List<EntryCodec> codecs;

    SparseRecorder(ProgramBuilder builder, SparseKv pool) {
        builder.uses(pool.bounds());
        this.builder = builder;
        this.cache = new SparsePool(pool);
        this.shape = pool.shape();
        this.codecs = builder.shared(
                List.of("codecs", shape), () -> builder.perThread(() -> new EntryCodec(shape, builder.memory)));
    }

    @Override
    public void rotate(Activations heads, int headSize, Constants frequencies, boolean backwards) {
        float[] perToken = ProgramBuilder.own(frequencies, shape.ropeSize() / 2);
        int count = heads.width() / headSize;
        CpuActivations rows = builder.own(heads, count * headSize);
        builder.eachRow((step, row, _) -> turn(
                rows.values,
                row * rows.stride,
                count,
                headSize,
                perToken,
                backwards ? -step.position(row) : step.position(row)));
    }

    private static void turn(float[] values, int at, int heads, int headSize, float[] frequencies, int position) {
        for (int pair = 0; pair < frequencies.length; pair++) {
            // Rounded to float, as it was when the model was trained.
            float angle = position * frequencies[pair];
            float cos = (float) StrictMath.cos(angle);
            float sin = (float) StrictMath.sin(angle);
            for (int head = 1; head <= heads; head++) {
                int i = at + head * headSize - 2 * (frequencies.length - pair);
                float first = values[i];
                values[i] = first * cos - values[i + 1] * sin;
                values[i + 1] = first * sin + values[i + 1] * cos;
            }
        }
    }

    @Override
    public void compress(Activations valuesAndGates, Compressor compressor, Track track) {
        int ratio = track.ratio();
        CpuActivations in = builder.own(valuesAndGates, 2 * track.inputWidth());
        int biases = ratio * track.inputWidth();
        float[] bias = Arrays.copyOf(ProgramBuilder.own(compressor.positionBias(), biases), biases + LANES);
        float[] norm = ProgramBuilder.own(compressor.norm(), track.width());
        float[] frequencies = ProgramBuilder.own(compressor.frequencies(), shape.ropeSize() / 2);
        List<BlockPooler> poolers = builder.shared(
                List.of("poolers", track.width()), () -> builder.perThread(() -> new BlockPooler(track.width())));
        builder.eachRow((step, row, thread) -> {
            int block = step.position(row) / ratio;
            if (step.position(row) % ratio == ratio - 1) {
                pool(poolers.get(thread), step, row, block, track, in, bias);
                float[] result = poolers.get(thread).finish(norm, compressor.epsilon());
                turn(result, 0, 1, track.width(), frequencies, block * ratio);
                if (track.keys()) {
                    cache.storeKey(result, step.span(row), track, block);
                } else {
                    codecs.get(thread).store(result, 0, cache.entry(step.span(row), track, block));
                }
            }
        });
        // Only now, since an open block takes the place in the window state of one that has just been closed.
        builder.add(step -> builder.forRows(step, step.spans.size(), (_, index, thread) -> {
            Span span = step.spans.get(index);
            for (int block = span.end() / ratio; track.firstMember(block) < span.end(); block++) {
                pool(poolers.get(thread), step, step.endRow(index) - 1, block, track, in, bias);
                poolers.get(thread).save(openBlock(span, track, block));
            }
        }));
    }

    /**
     * Pools a block's members up to {@code lastRow}, going on from the window state if some came in an earlier step.
     */
    private void pool(
            BlockPooler pooler, Step step, int lastRow, int block, Track track, CpuActivations in, float[] bias) {
        Span span = step.span(lastRow);
        if (track.firstMember(block) < span.from()) {
            pooler.load(openBlock(span, track, block));
        } else {
            pooler.clear();
        }
        int last = step.position(lastRow);
        for (int position = Math.max(track.firstMember(block), span.from()); position <= last; position++) {
            int half = track.overlapping() && position / track.ratio() == block ? track.width() : 0;
            int at = (lastRow - last + position) * in.stride + half;
            pooler.add(
                    in.values,
                    at,
                    at + track.inputWidth(),
                    bias,
                    position % track.ratio() * track.inputWidth() + half,
                    track.width());
        }
    }

    private long openBlock(Span span, Track track, int block) {
        return cache.state(span)
                + track.tailOffset()
                + block % track.openBlocks() * SparseShape.openBlockBytes(track.width());
    }

    @Override
    public void select(Activations queries, Activations headWeights, int layer, Activations chosen) {
        int heads = headWeights.width();
        var selection = new Selection(
                shape.keys(layer),
                builder.own(queries, heads * shape.keySize()),
                builder.own(headWeights, heads),
                builder.own(chosen, chosen.width()));
        List<Indexer> indexers = builder.shared(
                List.of("indexers", cache, heads, chosen.width()),
                () -> builder.perThread(() -> new Indexer(cache, builder.memory, heads, chosen.width())));
        builder.add(step -> {
            int[] runs = step.runs(Indexer.TASK_TOKENS);
            if (runs.length >= 2 * indexers.size()) {
                builder.pool.run(
                        runs.length,
                        (task, thread) -> choose(selection, step, runs[task], indexers.subList(thread, thread + 1)));
            } else {
                Arrays.stream(runs).forEach(row -> choose(selection, step, row, indexers));
            }
        });
    }

    private record Selection(Track track, CpuActivations queries, CpuActivations weights, CpuActivations chosen) {}

    /** Chooses for one run of rows. Candidates are totally ordered, so it does not matter how the keys are shared out. */
    private void choose(Selection selection, Step step, int row, List<Indexer> indexers) {
        CpuActivations chosen = selection.chosen();
        int ratio = selection.track().ratio();
        int tokens = Math.min(Indexer.TASK_TOKENS, step.rowsLeft(row));
        int position = step.position(row);
        if ((position + tokens) / ratio <= chosen.width()) {
            return;
        }
        int panels = Math.ceilDiv((position + tokens) / ratio, Panels.COLUMNS);
        int parts = Math.clamp(panels / PANELS_PER_THREAD, 1, indexers.size());
        builder.pool.run(parts, (part, _) -> {
            Indexer indexer = indexers.get(part);
            indexer.prepare(selection.queries(), selection.weights(), row, tokens);
            indexer.scan(
                    step.span(row),
                    selection.track(),
                    position,
                    tokens,
                    panels * part / parts,
                    panels * (part + 1) / parts);
        });
        for (int token = 0; token < tokens; token++) {
            if ((position + token + 1) / ratio > chosen.width()) {
                TopK best = indexers.getFirst().best(token);
                for (int part = 1; part < parts; part++) {
                    best.offerAll(indexers.get(part).best(token));
                }
                best.write(chosen.values, (row + token) * chosen.stride);
            }
        }
    }

    @Override
    public void attend(
            Activations queries,
            Activations entries,
            Constants sinks,
            int layer,
            @Nullable Activations chosen,
            Activations out) {
        int size = shape.headSize();
        float[] logits = ProgramBuilder.own(sinks, sinks.length());
        CpuActivations from = builder.own(queries, logits.length * size);
        CpuActivations fresh = builder.own(entries, size);
        CpuActivations picks = chosen == null ? null : builder.own(chosen, chosen.width());
        CpuActivations to = builder.own(out, logits.length * size);
        Track track = shape.layers().get(layer) == SparseShape.Reach.WINDOW ? null : shape.entries(layer);
        long window = shape.windowOffset(layer);
        long bytes = cache.entryBytes;
        // The step's own entries wait here, since a chunk's first queries need the part of the ring that its last will
        // take.
        long staged = builder.shared(
                List.of("staged", bytes),
                () -> builder.memory
                        .allocate(builder.maxRows * bytes)
                        .fill((byte) 0)
                        .address());
        List<GatheredAttention> threads = builder.shared(
                List.of("gathered", shape),
                () -> builder.perThread(() -> new GatheredAttention(shape, builder.memory)));
        int parts = Math.ceilDiv(logits.length, GatheredAttention.TASK_HEADS);

        builder.eachRow(
                (_, row, thread) -> codecs.get(thread).store(fresh.values, row * fresh.stride, staged + row * bytes));
        builder.add(step -> builder.pool.run(step.rows * parts, (task, thread) -> {
            int row = task / parts;
            int firstHead = task % parts * GatheredAttention.TASK_HEADS;
            Span span = step.span(row);
            int position = step.position(row);
            GatheredAttention attention = threads.get(thread);
            attention.begin(from.values, row * from.stride, logits, firstHead);
            for (int seen = Math.max(0, position + 1 - shape.window()); seen <= position; seen++) {
                attention.add(
                        seen < span.from()
                                ? cache.windowEntry(span, window, seen)
                                : staged + (row - position + seen) * bytes);
            }
            if (track != null) {
                addCompressed(attention, span, track, (position + 1) / track.ratio(), picks, row);
            }
            attention.finish(to.values, row * to.stride + firstHead * size);
        }));
        builder.eachRow((step, row, _) -> {
            if (step.rowsLeft(row) <= shape.window()) {
                MemorySegment.copy(
                        MEMORY,
                        staged + row * bytes,
                        MEMORY,
                        cache.windowEntry(step.span(row), window, step.position(row)),
                        bytes);
            }
        });
    }

    private void addCompressed(
            GatheredAttention attention,
            Span span,
            Track track,
            int visible,
            @Nullable CpuActivations chosen,
            int row) {
        if (chosen == null || visible <= chosen.width()) {
            for (int block = 0; block < visible; block++) {
                attention.add(cache.entry(span, track, block));
            }
        } else {
            for (int i = 0; i < chosen.width(); i++) {
                attention.add(cache.entry(
                        span, track, Objects.checkIndex((int) chosen.values[row * chosen.stride + i], visible)));
            }
        }
    }
}
