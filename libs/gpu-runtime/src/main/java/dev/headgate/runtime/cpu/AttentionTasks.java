package dev.headgate.runtime.cpu;

import dev.headgate.runtime.KvShape;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Divides a step's attention among the threads: by queries, or by keys where the queries are too few. */
final class AttentionTasks {
    /** With fewer tasks for each thread, one long sequence would leave the others idle. */
    private static final int ENOUGH_PER_THREAD = 8;

    private record Piece(Attention.Queries queries, int segment) {}

    private final ComputePool pool;
    private final KvShape shape;
    private final int group;
    private final int window;
    private final List<Attention> threads;
    /** One for each piece. It grows to the threads times the longest context, over the length of a segment. */
    private final List<RunningSoftmax> parts = new ArrayList<>();

    private final List<Attention.Queries> tasks = new ArrayList<>();
    /** Empty unless the step is divided by keys. */
    private final List<Piece> pieces = new ArrayList<>();

    private @Nullable Step planned;

    AttentionTasks(ProgramBuilder builder, KvShape shape, int group, int window) {
        this.window = window;
        this.pool = builder.pool;
        this.shape = shape;
        this.group = group;
        this.threads = builder.perThread(() -> new Attention(shape, group, builder.panelKernel));
    }

    void run(Step step, CpuActivations qkv, KvPanels cache, float @Nullable [] sinks, CpuActivations out) {
        if (step != planned) {
            plan(step);
        }
        if (pieces.isEmpty()) {
            pool.run(tasks.size(), (task, thread) -> threads.get(thread).run(qkv, tasks.get(task), cache, sinks, out));
            return;
        }
        pool.run(pieces.size(), (index, thread) -> {
            Piece piece = pieces.get(index);
            threads.get(thread).runSegment(qkv, piece.queries(), piece.segment(), cache, parts.get(index));
        });
        int first = 0;
        for (Attention.Queries task : tasks) {
            int offset = first - task.firstSegment();
            threads.getFirst().join(task, segment -> parts.get(offset + segment), sinks, out);
            first = offset + task.endSegment();
        }
    }

    private void plan(Step step) {
        planned = step;
        tasks.clear();
        pieces.clear();
        for (int head = 0; head < shape.kvHeads(); head++) {
            for (int row : step.runs(Attention.TASK_TOKENS)) {
                tasks.add(new Attention.Queries(
                        row,
                        Math.min(Attention.TASK_TOKENS, step.rowsLeft(row)),
                        step.position(row),
                        step.span(row),
                        head,
                        window));
            }
        }
        boolean decoding = step.rows == step.spans.size();
        if (decoding
                && tasks.size() < ENOUGH_PER_THREAD * pool.threads()
                && tasks.stream().anyMatch(task -> task.endSegment() - task.firstSegment() > 1)) {
            tasks.forEach(task -> IntStream.range(task.firstSegment(), task.endSegment())
                    .forEach(segment -> pieces.add(new Piece(task, segment))));
            while (parts.size() < pieces.size()) {
                parts.add(new RunningSoftmax(group, shape.paddedHeadSize()));
            }
        }
    }
}
