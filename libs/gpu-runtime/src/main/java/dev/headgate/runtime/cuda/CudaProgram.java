package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Program;
import dev.headgate.runtime.Sample;
import dev.headgate.runtime.Span;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;

/** Runs a recording: one upload, a graph or its launches, one download, and one wait. */
final class CudaProgram implements Program {
    /** The sampler's result: a token, its logprob, then the alternatives' ids and their logprobs. */
    static final long RESULT_BYTES = (2 + 2L * KernelSource.MAX_ALTERNATIVES) * Integer.BYTES;

    private final Context context;
    private final Cuda cuda;
    private final long stream;
    private final Recording recording;
    private final BatchWriter writer;
    private final MemorySegment results;

    /** By their rows. A decode step takes the smallest that it fits, with inert rows to fill it. */
    private final NavigableMap<Integer, Long> graphs = new TreeMap<>();

    private final AtomicLong graphLaunches = new AtomicLong();

    CudaProgram(Context context, long stream, Recording recording, int maxGraphBatch) {
        this.context = context;
        this.cuda = context.cuda;
        this.stream = stream;
        this.recording = recording;
        this.writer = new BatchWriter(context, stream, recording);
        this.results = context.allocatePinned(recording.maxDraws() * RESULT_BYTES);
        // An allocation on one GPU can wait for a collective on another, so no rank starts one while any may allocate.
        context.collectives.meet();
        for (int batch : ladder(Math.min(maxGraphBatch, recording.maxDraws()))) {
            BatchMetadata metadata = writer.write(List.of(), batch);
            // Once for real, so that cuBLAS loads the kernels for this size outside the capture.
            launchEach(metadata);
            cuda.synchronize(stream);
            context.collectives.meet();
            graphs.put(batch, context.owned(cuda.captureGraph(stream, () -> launchEach(metadata)), cuda::destroyGraph));
            context.collectives.meet();
        }
    }

    /** Powers of two up to 8, and then steps that waste at most 7 rows, or an eighth. */
    static List<Integer> ladder(int largest) {
        List<Integer> sizes = new ArrayList<>();
        for (int size = 1; size < largest; size += Math.max(Math.min(size, 8), Integer.highestOneBit(size) / 8)) {
            sizes.add(size);
        }
        if (largest > 0) {
            sizes.add(largest);
        }
        return sizes;
    }

    @Override
    public Launch launch(List<Span> spans) {
        context.checkOpen();
        check(spans);
        List<Sample> samples = new ArrayList<>();
        List<Span> left = spans;
        // Rarely, a step has more draws or longer page tables than the buffers hold, and takes several passes.
        for (int fitting; (fitting = writer.fitting(left)) < left.size(); left = left.subList(fitting, left.size())) {
            queue(left.subList(0, fitting));
            collect(left.subList(0, fitting), samples);
        }
        List<Span> last = left;
        if (queue(last) && last.size() == spans.size()) {
            graphLaunches.incrementAndGet();
        }
        return () -> {
            collect(last, samples);
            return samples;
        };
    }

    @Override
    public long graphLaunches() {
        return graphLaunches.get();
    }

    private void check(List<Span> spans) {
        long rows = 0;
        for (Span span : spans) {
            if (span.count() < 1) {
                throw new IllegalArgumentException("a span is empty");
            }
            rows += span.count();
        }
        if (rows < 1 || rows > recording.maxRows()) {
            throw new IllegalArgumentException(rows + " tokens in a step compiled for " + recording.maxRows());
        }
    }

    /** True if it was a graph. */
    private boolean queue(List<Span> spans) {
        boolean decodes = spans.stream()
                .allMatch(span -> span.count() == 1 && span.picks().size() == 1);
        Map.Entry<Integer, Long> graph = decodes ? graphs.ceilingEntry(spans.size()) : null;
        BatchMetadata metadata = writer.write(spans, graph == null ? 0 : graph.getKey() - spans.size());
        if (graph == null) {
            launchEach(metadata);
        } else {
            context.collectives.queueTogether(() -> cuda.launchGraph(graph.getValue(), stream));
        }
        if (metadata.draws() > 0) {
            cuda.download(results.asSlice(0, metadata.draws() * RESULT_BYTES), recording.results(), stream);
        }
        return graph != null;
    }

    private void launchEach(BatchMetadata metadata) {
        recording.launches().forEach(launch -> launch.accept(metadata));
    }

    private void collect(List<Span> spans, List<Sample> samples) {
        cuda.synchronize(stream);
        long offset = 0;
        for (Span span : spans) {
            for (Span.Pick pick : span.picks()) {
                samples.add(sample(
                        results.asSlice(offset, RESULT_BYTES),
                        BatchWriter.alternatives(pick.draw(), recording.vocabulary())));
                offset += RESULT_BYTES;
            }
        }
    }

    private static Sample sample(MemorySegment result, int alternatives) {
        int token = result.getAtIndex(ValueLayout.JAVA_INT, 0);
        if (token < 0 || alternatives < 0) {
            return Sample.of(token);
        }
        long listBytes = (long) alternatives * Integer.BYTES;
        return new Sample(
                token,
                result.getAtIndex(ValueLayout.JAVA_FLOAT, 1),
                result.asSlice(2L * Integer.BYTES, listBytes).toArray(ValueLayout.JAVA_INT),
                result.asSlice((2L + KernelSource.MAX_ALTERNATIVES) * Integer.BYTES, listBytes)
                        .toArray(ValueLayout.JAVA_FLOAT));
    }
}
