package dev.headgate.runtime.cuda;

import dev.headgate.runtime.Device.Activations;
import dev.headgate.runtime.StreamOperations;

/** The launches of hyper-connections. */
record HyperConnectionRecorder(RecordingBuilder builder) implements StreamOperations {
    private static final int MAX_THREADS = 256;

    @Override
    public void spread(Activations in, Activations streams) {
        eachRow(
                "spread",
                streams,
                in,
                builder.own(in, in.width()),
                in.width(),
                builder.precise(streams, streams.width()));
    }

    @Override
    public void collect(Activations streams, Activations mix, Mixer mixer, Activations out) {
        int count = StreamOperations.count(streams, out);
        boolean last = mix.width() == count;
        eachRow(
                "collect",
                streams,
                out,
                builder.precise(streams, streams.width()),
                out.width(),
                builder.precise(mix, last ? count : StreamOperations.coefficients(count)),
                mix.width(),
                RecordingBuilder.own(mixer.base(), mix.width()),
                RecordingBuilder.own(mixer.scale(), last ? 1 : 3),
                Context.argument(mixer.normEpsilon()),
                Context.argument(mixer.epsilon()),
                mixer.iterations(),
                builder.own(out, out.width()));
    }

    @Override
    public void distribute(Activations update, Activations mix, Activations streams) {
        eachRow(
                "distribute",
                streams,
                update,
                builder.own(update, update.width()),
                builder.precise(mix, StreamOperations.coefficients(StreamOperations.count(streams, update))),
                update.width(),
                builder.precise(streams, streams.width()));
    }

    private void eachRow(String name, Activations streams, Activations one, long... arguments) {
        KernelSource source = KernelSource.streams(builder.type, StreamOperations.count(streams, one));
        builder.eachRow(source, name, Math.min(MAX_THREADS, RecordingBuilder.threadsFor(one.width())), _ -> arguments);
    }
}
