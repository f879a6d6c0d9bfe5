package dev.headgate.engine.model;

import dev.headgate.modelfiles.ModelFileException;
import dev.headgate.modelfiles.TensorType;
import dev.headgate.protocol.cache.Sha256;
import dev.headgate.runtime.Device;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Quantized;
import dev.headgate.runtime.Shard;
import dev.headgate.runtime.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.DoubleConsumer;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** Moves tensors onto a device, and keeps a digest of all that it moved. */
public final class Weights {
    /** A byte buffer, and so a checksum's input, cannot pass 2 GiB. */
    private static final long CHECKSUM_BYTES = 1 << 30;

    /**
     * One module's rows of a matrix or vector that may join several modules, and the shard of them that is loaded.
     *
     * @param outputs all that the module has
     * @param chosen those of them that the ranks divide
     */
    public record Part(String module, int outputs, Shard rows, RowRuns chosen) {
        public Part(String module, int outputs) {
            this(module, outputs, Shard.WHOLE);
        }

        public Part(String module, int outputs, Shard rows) {
            this(module, outputs, rows, RowRuns.of(0, outputs));
        }

        String tensor() {
            return module + ".weight";
        }

        /** Where the module has this one of the loaded rows. */
        public int stored(int row) {
            return chosen.row(rows.first(chosen.count()) + row);
        }

        public int held() {
            return rows.size(chosen.count());
        }
    }

    /** A matrix's inputs, and the shard of them that is loaded. */
    public record Inputs(int all, Shard columns) {
        public static Inputs whole(int all) {
            return new Inputs(all, Shard.WHOLE);
        }

        int first() {
            return columns.first(all);
        }

        int held() {
            return columns.size(all);
        }
    }

    /** A matrix's module, and the writing of its rows, which any thread may run. */
    public record Deferred(String module, Runnable write) {}

    private final TensorSource source;
    private final boolean reading;
    private final boolean digesting;
    private final boolean quantizing;
    private final Set<String> used = new HashSet<>();
    private final MessageDigest digest = Sha256.newDigest();
    private DoubleConsumer progress = _ -> {};
    private @Nullable Consumer<Deferred> deferring;

    private Weights(TensorSource source, boolean reading, boolean digesting, boolean quantizing) {
        this.quantizing = quantizing;
        this.source = source;
        this.reading = reading;
        this.digesting = digesting;
        if (quantizing) {
            digest.update(Quantized.INT8.name().getBytes(StandardCharsets.UTF_8));
        }
    }

    public static Weights of(TensorSource tensors) {
        return new Weights(tensors, true, true, false);
    }

    /** Random ones, in the types that config.json implies. */
    public static Weights dummy() {
        return new Weights(new DummyTensors(), true, true, false);
    }

    /** The same tensors, with each matrix that is not packed or precise rounded to int8. The digest tells them apart. */
    public Weights quantized() {
        return new Weights(source, reading, digesting, true);
    }

    /** The same tensors, of which only the names, shapes and types are looked at. */
    Weights outline() {
        return new Weights(source, false, false, quantizing);
    }

    /** The same tensors for one of several ranks, which touches only its shards and so has no digest. */
    public Weights forRank() {
        return new Weights(source, true, false, quantizing);
    }

    /** Like {@link #forRank}, but matrices are left empty, and {@code deferred} is told how to write them. */
    public Weights deferring(Consumer<Deferred> deferred) {
        Weights weights = forRank();
        weights.deferring = deferred;
        return weights;
    }

    /** The same tensors, read for their digest alone. */
    Weights forDigest() {
        return new Weights(source, false, true, quantizing);
    }

    /** Tells {@code progress} what share of the checkpoint's tensors has been loaded, from the loading thread. */
    public Weights reporting(DoubleConsumer progress) {
        this.progress = progress;
        return this;
    }

    /** Where the checkpoint overrules config.json. */
    public List<String> warnings() {
        return source.warnings();
    }

    public boolean has(String name, boolean expected) {
        return source.has(name, expected);
    }

    /** The checkpoint's tensors that nothing has asked for. */
    List<String> unused() {
        return source.names().stream().filter(name -> !used.contains(name)).toList();
    }

    /** Identifies the tensors loaded so far by their names and contents. Call it once, at the end. */
    public String digest() {
        return HexFormat.of().formatHex(digest.digest(), 0, 16);
    }

    /** Stacks the parts' {@code .weight} tensors, so that one product serves them all. */
    public Device.Matrix matrix(Device device, Encoding encoding, int inputs, Part... parts) {
        return matrix(device, encoding, Inputs.whole(inputs), parts);
    }

    public Device.Matrix matrix(Device device, Encoding encoding, Inputs inputs, Part... parts) {
        List<Device.Band> bands = new ArrayList<>();
        for (Part part : parts) {
            WeightFormat format = format(part, inputs, encoding);
            if (format instanceof Packing || format(parts[0], inputs, encoding) instanceof Packing) {
                requireSameType(part, parts[0], encoding);
            }
            boolean continues = !bands.isEmpty() && bands.getLast().format() == format;
            bands.add(new Device.Band(
                    part.held() + (continues ? bands.removeLast().outputs() : 0), format));
        }
        Device.Matrix matrix = device.stack(inputs.held(), bands);
        fill(matrix, List.of(parts), inputs, encoding);
        return matrix;
    }

    /** A matrix for each list of parts. */
    public List<Device.Matrix> matrices(Device device, Encoding encoding, Inputs inputs, List<List<Part>> stacks) {
        Part first = stacks.getFirst().getFirst();
        int outputs = stacks.getFirst().stream().mapToInt(Part::held).sum();
        List<Device.Matrix> matrices =
                device.matrices(stacks.size(), outputs, inputs.held(), format(first, inputs, encoding));
        for (int i = 0; i < stacks.size(); i++) {
            stacks.get(i).forEach(part -> requireSameType(part, first, encoding));
            fill(matrices.get(i), stacks.get(i), inputs, encoding);
        }
        return matrices;
    }

    /** Cuts the loaded rows of one module into equal matrices. */
    List<Device.Matrix> split(Device device, Encoding encoding, int inputs, Part whole, int count) {
        List<Device.Matrix> matrices =
                device.matrices(count, whole.held() / count, inputs, format(whole, Inputs.whole(inputs), encoding));
        write(whole, Inputs.whole(inputs), encoding, rows -> {
            long bytes = rows.byteSize() / count;
            IntStream.range(0, count).forEach(i -> matrices.get(i).write(0, rows.asSlice(i * bytes, bytes)));
        });
        return matrices;
    }

    /** {@code name} is the tensor's own, not a module's. */
    Device.Matrix preciseMatrix(Device device, String name, int outputs, int inputs) {
        TensorType type = type(name, TensorType.F32);
        Device.Matrix matrix = device.preciseMatrix(outputs, inputs, plain(name, type));
        read(name, List.of((long) outputs, (long) inputs), type, rows -> matrix.write(0, rows));
        return matrix;
    }

    public Device.Constants constants(Device device, String suffix, Part... parts) {
        float[] values = new float[Arrays.stream(parts).mapToInt(Part::held).sum()];
        int next = 0;
        for (Part part : parts) {
            float[] all = floats(part.module() + suffix, part.outputs());
            for (int row = 0; row < part.held(); row++) {
                values[next++] = all[part.stored(row)];
            }
        }
        return device.constants(values);
    }

    Device.Constants constants(Device device, String name, int length) {
        return constants(device, "", new Part(name, length));
    }

    /** Row after row. */
    Device.Constants table(Device device, String name, int rows, int columns) {
        return device.constants(floats(name, rows, columns));
    }

    /** A table of integers, each checked to be below {@code bound}. */
    Device.Constants indices(Device device, String name, int rows, int columns, int bound) {
        TensorType type = type(name, TensorType.I64);
        if (type != TensorType.I64 && type != TensorType.I32) {
            throw new ModelFileException("tensor " + name + " is " + type + "; it must be I64 or I32");
        }
        float[] values = new float[Math.multiplyExact(rows, columns)];
        read(name, List.of((long) rows, (long) columns), type, data -> {
            for (int i = 0; i < values.length; i++) {
                long stored = type == TensorType.I64
                        ? data.getAtIndex(ValueLayout.JAVA_LONG_UNALIGNED, i)
                        : data.getAtIndex(ValueLayout.JAVA_INT_UNALIGNED, i);
                values[i] = source.index(name, stored, bound);
            }
        });
        return device.constants(values);
    }

    public static ElementType plain(String name, TensorType type) {
        return switch (type) {
            case BF16 -> ElementType.BFLOAT16;
            case F16 -> ElementType.FLOAT16;
            case F32 -> ElementType.FLOAT32;
            default ->
                throw new ModelFileException(
                        "tensor " + name + " is " + type + "; only BF16, F16 and F32 are supported");
        };
    }

    TensorType type(String name, TensorType expected) {
        return source.type(name, expected);
    }

    /** An outline calls no reader. */
    void read(String name, List<Long> shape, TensorType type, Consumer<MemorySegment> reader) {
        source.check(name, shape);
        progress.accept((double) used.size() / Math.max(source.names().size(), used.size() + 1));
        // Several parts may come from one tensor.
        boolean digests = used.add(name) && digesting;
        if (reading || digests) {
            source.read(name, shape, type, data -> {
                if (digests) {
                    digest.update((name + shape + type + checksum(data)).getBytes(StandardCharsets.UTF_8));
                }
                if (reading) {
                    reader.accept(data);
                }
            });
        }
    }

    private static long checksum(MemorySegment data) {
        var crc = new CRC32C();
        for (long at = 0; at < data.byteSize(); at += CHECKSUM_BYTES) {
            crc.update(data.asSlice(at, Math.min(CHECKSUM_BYTES, data.byteSize() - at))
                    .asByteBuffer());
        }
        return crc.getValue();
    }

    private void requireSameType(Part part, Part first, Encoding encoding) {
        if (type(part.tensor(), encoding.type()) != type(first.tensor(), encoding.type())) {
            throw new ModelFileException(
                    "tensors " + part.tensor() + " and " + first.tensor() + " must have the same type");
        }
    }

    private WeightFormat format(Part part, Inputs inputs, Encoding encoding) {
        return stored(part, inputs, encoding).heldFormat();
    }

    private StoredMatrix stored(Part part, Inputs inputs, Encoding encoding) {
        return new StoredMatrix(part, inputs, type(part.tensor(), encoding.type()), encoding, quantizing);
    }

    private void fill(Device.Matrix matrix, List<Part> parts, Inputs inputs, Encoding encoding) {
        int next = 0;
        for (Part part : parts) {
            int firstOutput = next;
            write(part, inputs, encoding, rows -> matrix.write(firstOutput, rows));
            next += part.held();
        }
    }

    private void write(Part part, Inputs inputs, Encoding encoding, Consumer<MemorySegment> writer) {
        StoredMatrix stored = stored(part, inputs, encoding);
        if (deferring == null) {
            stored.read(this, writer);
        } else {
            deferring.accept(new Deferred(part.module(), () -> stored.read(forRank(), writer)));
        }
    }

    /** Zeros in an outline. */
    public float[] floats(String name, int... sizes) {
        List<Long> shape = Arrays.stream(sizes).asLongStream().boxed().toList();
        float[] values = new float[Arrays.stream(sizes).reduce(1, Math::multiplyExact)];
        TensorType stored = type(name, TensorType.BF16);
        ElementType type = plain(name, stored);
        read(name, shape, stored, data -> {
            for (int i = 0; i < data.byteSize() / type.bytes(); i++) {
                values[i] = type.get(data, i);
            }
        });
        return values;
    }
}
