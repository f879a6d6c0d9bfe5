package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.ExpertOperations;

/** The launches of a mixture of experts. Tokens are grouped on the device, so a step needs no wait and can be a graph. */
record ExpertRecorder(Script script) implements ExpertOperations {
    private static final long BATCH_BYTES = 3L * Integer.BYTES;

    @Override
    public void route(Activations logits, Routing routing, float total, Activations routes) {
        int count = routes.width() / 2;
        long from = script.precise(logits, logits.width());
        long to = script.precise(routes, 2 * count);
        long bias = routing instanceof Routing.Learned learned ? Script.own(learned.bias(), logits.width()) : 0;
        long table = routing instanceof Routing.ByToken listed
                ? Script.own(listed.table(), listed.table().length())
                : 0;
        script.eachRow(KernelSource.experts(script.type), "route", Context.WARP, pass ->
                new long[] {pass.rowsAt(), from, logits.width(), bias, table, count, Context.argument(total), to});
    }

    @Override
    public void add(Activations in, Activations routes, Experts experts, Scratch scratch, Activations out) {
        Device.Matrix widening = experts.gateAndUp().getFirst();
        Device.Matrix narrowing = experts.down().getFirst();
        int total = experts.down().size();
        int each = routes.width() / 2;
        long from = script.own(in, widening.inputs());
        long chosen = script.precise(routes, 2 * each);
        long gateAndUp = script.own(scratch.gateAndUp(), widening.outputs(), script.type, each);
        long gated = script.own(scratch.gated(), narrowing.inputs(), script.type, each);
        long outputs = script.own(scratch.outputs(), narrowing.outputs(), script.type, each);
        long to = script.own(out, narrowing.outputs());
        long sizes = script.scratch("sizes", (long) total * Integer.BYTES);
        long order = script.scratch("order", (long) script.maxRows * each * Integer.BYTES);
        long batches = script.scratch("batches", maxBatches(script.maxRows * each, total) * BATCH_BYTES);
        KernelSource source = KernelSource.experts(script.type);
        Context.Kernel group = script.context.kernel(source, "group_by_expert");
        var widen = new Product(script, experts.gateAndUp(), script.type);
        var narrow = new Product(script, experts.down(), script.type);

        script.add(pass -> {
            int count = maxBatches(pass.rows() * each, total);
            group.launch(
                    new Cuda.Grid(1, 1, 1, Context.threadsFor(total, 1)),
                    script.stream,
                    chosen,
                    pass.rows(),
                    each,
                    experts.first(),
                    total,
                    Product.BATCH_ROWS,
                    count,
                    sizes,
                    order,
                    batches);
            widen.launchBatches(batches, order, count, each, from, gateAndUp);
        });
        script.gatedSilu(scratch.gateAndUp(), experts.limit(), scratch.gated(), each);
        script.add(
                pass -> narrow.launchBatches(batches, order, maxBatches(pass.rows() * each, total), 1, gated, outputs));
        script.eachRow(source, "add_experts", Script.threadsFor(out.width()), _ ->
                new long[] {outputs, chosen, each, experts.first(), total, out.width(), to});
    }

    /** Each expert may have one batch that is not full. */
    private static int maxBatches(int pairs, int experts) {
        return Math.min(pairs, pairs / Product.BATCH_ROWS + experts);
    }
}
