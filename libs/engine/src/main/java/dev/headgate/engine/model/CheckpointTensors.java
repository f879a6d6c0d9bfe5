package dev.headgate.engine.model;

import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.MappedTensor;
import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorInfo;
import dev.headgate.modelfiles.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The tensors of a checkpoint, under the names that the model uses. Each is mapped only while it is read. */
public final class CheckpointTensors implements TensorSource {
    /** A stored tensor, or a run of it. */
    public record View(String name, TensorInfo stored, List<Long> shape, long firstElement) {
        public static View whole(String name, TensorInfo stored) {
            return new View(name, stored, stored.shape(), 0);
        }

        /**
         * A tensor whose first dimension counts the experts, as a tensor for each of them.
         *
         * @param prefix what comes before an expert's number
         * @param parts what comes after it, for each equal run of an expert's rows
         */
        public static Stream<View> unstack(TensorInfo stack, String prefix, List<String> parts) {
            if (stack.shape().size() < 3
                    || stack.elementCount() == 0
                    || stack.shape().get(1) % parts.size() != 0) {
                throw new ModelFileException(
                        "tensor " + stack.name() + " has shape " + stack.shape() + ", which is no stack of experts");
            }
            long count = stack.shape().getFirst() * parts.size();
            List<Long> shape = Stream.concat(
                            Stream.of(stack.shape().get(1) / parts.size()),
                            stack.shape().stream().skip(2))
                    .toList();
            return LongStream.range(0, count)
                    .mapToObj(i -> new View(
                            prefix + i / parts.size() + "." + parts.get((int) (i % parts.size())),
                            stack,
                            shape,
                            i * (stack.elementCount() / count)));
        }
    }

    private final Checkpoint checkpoint;
    private final Map<String, View> views = new LinkedHashMap<>();
    private final List<String> warnings = new ArrayList<>();

    public CheckpointTensors(Checkpoint checkpoint, Function<TensorInfo, Stream<View>> naming) {
        this.checkpoint = checkpoint;
        checkpoint.tensors().stream().flatMap(naming).forEach(view -> {
            View earlier = views.put(view.name(), view);
            if (earlier != null) {
                throw new ModelFileException("the checkpoint has tensor %s twice: as %s and as %s"
                        .formatted(
                                view.name(),
                                earlier.stored().name(),
                                view.stored().name()));
            }
        });
    }

    /**
     * Leaves a head only if it is a table of its own, whatever config.json says, as transformers and vLLM do. Tied
     * weights may be stored under either name, or under both.
     */
    public CheckpointTensors tying(String embeddings, String head, boolean tiedInConfig) {
        View input = views.get(embeddings);
        View output = views.get(head);
        if (output == null) {
            if (!tiedInConfig && input != null) {
                warnings.add("tie_word_embeddings is false, but the checkpoint has no " + head
                        + "; using the embeddings in its place");
            }
        } else if (tiedInConfig) {
            if (input == null || sameValues(input.stored(), output.stored())) {
                views.remove(head);
                views.putIfAbsent(embeddings, output);
            } else {
                warnings.add("tie_word_embeddings is true, but " + head
                        + " differs from the embeddings; using both, as if it were false");
            }
        }
        return this;
    }

    private boolean sameValues(TensorInfo one, TensorInfo other) {
        if (one.type() != other.type() || !one.shape().equals(other.shape())) {
            return false;
        }
        try (MappedTensor first = checkpoint.map(one);
                MappedTensor second = checkpoint.map(other)) {
            return first.data().mismatch(second.data()) < 0;
        }
    }

    @Override
    public List<String> warnings() {
        return List.copyOf(warnings);
    }

    @Override
    public boolean has(String name, boolean expected) {
        return views.containsKey(name);
    }

    @Override
    public TensorType type(String name, TensorType expected) {
        return find(name).stored().type();
    }

    @Override
    public void check(String name, List<Long> shape) {
        if (!find(name).shape().equals(shape)) {
            throw new ModelFileException("tensor " + name + " has shape "
                    + find(name).shape() + ", but the model's config implies " + shape);
        }
    }

    @Override
    public void read(String name, List<Long> shape, TensorType type, Consumer<MemorySegment> reader) {
        View view = find(name);
        try (MappedTensor mapped = checkpoint.map(view.stored())) {
            reader.accept(mapped.data()
                    .asSlice(
                            type.bytes(view.firstElement()),
                            type.bytes(shape.stream().reduce(1L, Math::multiplyExact))));
        }
    }

    @Override
    public int index(String name, long stored, int bound) {
        if (stored < 0 || stored >= bound) {
            throw new ModelFileException(
                    "tensor " + name + " holds " + stored + ", but config.json allows only 0 to " + (bound - 1));
        }
        return (int) stored;
    }

    @Override
    public Set<String> names() {
        return Collections.unmodifiableSet(views.keySet());
    }

    public List<Long> shape(String name) {
        return find(name).shape();
    }

    private View find(String name) {
        View view = views.get(name);
        if (view == null) {
            String wrapped = views.keySet().stream()
                    .filter(other -> other.endsWith("." + name))
                    .findFirst()
                    .map(other -> "; it has " + other + ", so save the model without its wrapper")
                    .orElse("");
            throw new ModelFileException(
                    "the checkpoint lacks tensor " + name + ", which the model's config implies" + wrapped);
        }
        return view;
    }
}
