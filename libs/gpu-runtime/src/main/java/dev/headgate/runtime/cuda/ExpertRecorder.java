package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.ExpertOperations;

/** The launches of a mixture of experts. Tokens are grouped on the device, so a step needs no wait and can be a graph. */
record ExpertRecorder(RecordingBuilder builder) implements ExpertOperations {
    private static final long BATCH_BYTES = 3L * Integer.BYTES;

    @Override
    public void route(Activations logits, Routing routing, float total, Activations routes) {
        int count = routes.width() / 2;
        long from = builder.precise(logits, logits.width());
        long to = builder.precise(routes, 2 * count);
        long bias =
                routing instanceof Routing.Learned learned ? RecordingBuilder.own(learned.bias(), logits.width()) : 0;
        long table = routing instanceof Routing.ByToken listed
                ? RecordingBuilder.own(listed.table(), listed.table().length())
                : 0;
        builder.eachRow(KernelSource.experts(builder.type), "route", Context.WARP, metadata ->
                new long[] {metadata.rowsAt(), from, logits.width(), bias, table, count, Context.argument(total), to});
    }

    @Override
    public void route(Activations logits, Softmax softmax, Activations routes) {
        int experts = logits.width();
        int count = routes.width() / 2;
        long[] arguments = {
            builder.precise(logits, experts),
            experts,
            RecordingBuilder.own(softmax.bias(), experts),
            RecordingBuilder.own(softmax.factors(), experts),
            softmax.overChosen() ? 1 : 0,
            count,
            builder.precise(routes, 2 * count)
        };
        builder.eachRow(KernelSource.experts(builder.type), "route_by_softmax", Context.WARP, _ -> arguments);
    }

    @Override
    public void add(Activations in, Activations routes, Experts experts, Scratch scratch, Activations out) {
        Device.Matrix widening = experts.gateAndUp().getFirst();
        Device.Matrix narrowing = experts.down().getFirst();
        int total = experts.down().size();
        int each = routes.width() / 2;
        long from = builder.own(in, widening.inputs());
        long chosen = builder.precise(routes, 2 * each);
        long gateAndUp = builder.own(scratch.gateAndUp(), widening.outputs(), builder.type, each);
        long gated = builder.own(scratch.gated(), narrowing.inputs(), builder.type, each);
        long outputs = builder.own(scratch.outputs(), narrowing.outputs(), builder.type, each);
        long to = builder.own(out, narrowing.outputs());
        long sizes = builder.scratch("sizes", (long) total * Integer.BYTES);
        long order = builder.scratch("order", (long) builder.maxRows * each * Integer.BYTES);
        long batches = builder.scratch("batches", maxBatches(builder.maxRows * each, total) * BATCH_BYTES);
        KernelSource source = KernelSource.experts(builder.type);
        Context.Kernel group = builder.context.kernel(source, "group_by_expert");
        var widen = new PackedProduct(builder, experts.gateAndUp(), builder.type);
        var narrow = new PackedProduct(builder, experts.down(), builder.type);

        builder.add(metadata -> {
            int count = maxBatches(metadata.rows() * each, total);
            group.launch(
                    new Cuda.Grid(1, 1, 1, Context.threadsFor(Math.max(total, metadata.rows()), 1)),
                    builder.stream,
                    chosen,
                    metadata.rows(),
                    each,
                    experts.first(),
                    total,
                    PackedProduct.BATCH_ROWS,
                    count,
                    sizes,
                    order,
                    batches);
            widen.launchBatches(batches, order, count, metadata.rows() * each, each, from, gateAndUp);
        });
        Biases biases = experts.biases();
        if (biases != null) {
            addBiases(gateAndUp, routes, experts, biases.gateAndUp(), widening.outputs());
        }
        builder.gate(scratch.gateAndUp(), experts.gating(), scratch.gated(), each);
        builder.add(metadata -> narrow.launchBatches(
                batches, order, maxBatches(metadata.rows() * each, total), metadata.rows() * each, 1, gated, outputs));
        if (biases != null) {
            addBiases(outputs, routes, experts, biases.down(), narrowing.outputs());
        }
        builder.eachRow(source, "add_experts", RecordingBuilder.threadsFor(out.width()), _ ->
                new long[] {outputs, chosen, each, experts.first(), total, out.width(), to});
    }

    private void addBiases(long pairs, Activations routes, Experts experts, Device.Constants biases, int width) {
        int total = experts.down().size();
        long[] arguments = {
            pairs,
            builder.precise(routes, routes.width()),
            routes.width() / 2,
            experts.first(),
            total,
            RecordingBuilder.own(biases, total * width),
            width
        };
        builder.eachRow(
                KernelSource.experts(builder.type),
                "add_expert_biases",
                RecordingBuilder.threadsFor(width),
                _ -> arguments);
    }

    /** Each expert may have one batch that is not full. */
    private static int maxBatches(int pairs, int experts) {
        return Math.min(pairs, pairs / PackedProduct.BATCH_ROWS + experts);
    }
}
