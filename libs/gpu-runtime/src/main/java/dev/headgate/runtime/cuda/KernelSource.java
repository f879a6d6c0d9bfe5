package dev.headgate.runtime.cuda;

import static java.util.Objects.requireNonNull;

import dev.headgate.runtime.BlockFormat;
import dev.headgate.runtime.DeltaShape;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.Quantized;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.WeightFormat;
import dev.headgate.runtime.WindowKv;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Collections;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;

/** One {@code .cu} file, specialised by macros. */
public record KernelSource(String file, SortedMap<String, String> macros) {
    public static final List<String> HEADERS =
            List.of("intrinsics.cuh", "common.cuh", "paged_kv.cuh", "octets.cuh", "sparse_kv.cuh");

    /** The most alternatives whose logprobs the sampler reports. */
    static final int MAX_ALTERNATIVES = 128;

    private static final int HEADS_PER_SET = 4;

    static KernelSource rows(ElementType activations) {
        return of("rows.cu", Map.of("ACTIVATION", typeName(activations)));
    }

    static KernelSource sampler() {
        return of("sample.cu", Map.of("MAX_ALTERNATIVES", MAX_ALTERNATIVES));
    }

    static KernelSource blocks() {
        return of("blocks.cu", Map.of());
    }

    static KernelSource streams(ElementType activations, int streams) {
        return of("streams.cu", Map.of("ACTIVATION", typeName(activations), "STREAMS", streams));
    }

    static KernelSource experts(ElementType activations) {
        return of("experts.cu", Map.of("ACTIVATION", typeName(activations)));
    }

    static KernelSource product(ElementType in, WeightFormat weights, ElementType out, boolean tensorCores) {
        String weight = switch (weights) {
            case ElementType type -> typeName(type);
            case Quantized _, BlockFormat _ -> throw new IllegalArgumentException("a GPU has no kernel for " + weights);
            case Packing packing ->
                packing == Packing.FLOAT4 ? "float4_e2m1" : packing.name().toLowerCase(Locale.ROOT);
        };
        return of(
                "product.cu",
                Map.of(
                        "ACTIVATION",
                        typeName(in),
                        "WEIGHT",
                        weight,
                        "OUTPUT",
                        typeName(out),
                        "TENSOR_CORES",
                        tensorCores ? 1 : 0));
    }

    static KernelSource compress(ElementType activations, SparseShape shape) {
        return sparse("compress.cu", activations, shape, Map.of());
    }

    static KernelSource indexer(ElementType activations, SparseShape shape, int heads, int chosen) {
        // Wider keys would not stay in registers.
        boolean tensorCores =
                PagedAttention.usesTensorCores(activations) && shape.keySize() % 8 == 0 && shape.keySize() <= 128;
        return sparse(
                "indexer.cu",
                activations,
                shape,
                Map.of(
                        "HEADS",
                        heads,
                        "TOP_K",
                        chosen,
                        "SHARED_ROWS",
                        rowsSharingKeys(chosen),
                        "TENSOR_CORES",
                        tensorCores ? 1 : 0));
    }

    /** As many as have room for their candidates in a block's shared memory. */
    static int rowsSharingKeys(int chosen) {
        return Math.clamp(6000 / (chosen + 800), 1, 4);
    }

    static KernelSource sparseAttention(ElementType activations, SparseShape shape, int heads) {
        return sparse(
                "sparse_attention.cu",
                activations,
                shape,
                Map.of("HEADS", heads, "TENSOR_CORES", PagedAttention.usesTensorCores(activations) ? 1 : 0));
    }

    private static KernelSource sparse(
            String file, ElementType activations, SparseShape shape, Map<String, Object> more) {
        Map<String, Object> macros = new HashMap<>(more);
        macros.put("ACTIVATION", typeName(activations));
        macros.put("ENTRY", typeName(shape.entryType()));
        macros.put("KEY", typeName(shape.keyType()));
        macros.put("HEAD_SIZE", shape.headSize());
        macros.put("ROPE_SIZE", shape.ropeSize());
        macros.put("KEY_SIZE", shape.keySize());
        macros.put("WINDOW", shape.window());
        macros.put("PAGE_TOKENS", shape.pageTokens());
        macros.put("PAGE_BYTES", shape.pageBytes());
        macros.put("STATE_BYTES", shape.tailBytes());
        macros.put("ENTRY_BYTES", shape.entryBytes());
        return of(file, macros);
    }

    static KernelSource deltaNet(ElementType activations, DeltaShape shape) {
        return of(
                "delta_net.cu",
                Map.of(
                        "ACTIVATION",
                        typeName(activations),
                        "LAYERS",
                        shape.layers(),
                        "KEY_HEADS",
                        shape.keyHeads(),
                        "VALUE_HEADS",
                        shape.valueHeads(),
                        "KEY_SIZE",
                        shape.keySize(),
                        "VALUE_SIZE",
                        shape.valueSize(),
                        "TAPS",
                        shape.taps(),
                        "TILED",
                        shape.tiled() ? 1 : 0));
    }

    static KernelSource paged(String file, ElementType activations, PagedAttention.Shape shape) {
        KvShape kv = shape.kv();
        int group = shape.group();
        return of(
                file,
                Map.of(
                        "ACTIVATION",
                        typeName(activations),
                        "CACHE",
                        typeName(kv.type()),
                        "HEAD_SIZE",
                        kv.headSize(),
                        "LAYERS",
                        kv.layers(),
                        "KV_HEADS",
                        kv.kvHeads(),
                        "GROUP",
                        group,
                        "HEAD_SETS",
                        headSets(shape),
                        "WINDOW",
                        shape.window(),
                        "RING_PAGES",
                        shape.ringPages(),
                        "DIRECT_PAGES",
                        WindowKv.DIRECT_PAGES));
    }

    /** How many blocks share a group's query heads in decode attention. */
    static int headSets(PagedAttention.Shape shape) {
        return Math.ceilDiv(shape.group(), shape.isWide() ? HEADS_PER_SET / 2 : HEADS_PER_SET);
    }

    public static String read(String resource) {
        try (InputStream in = KernelSource.class.getResourceAsStream(resource)) {
            return new String(requireNonNull(in, resource).readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public List<String> options() {
        return Stream.concat(
                        Stream.of("-std=c++17"),
                        macros.entrySet().stream().map(macro -> "-D" + macro.getKey() + "=" + macro.getValue()))
                .toList();
    }

    /** A file name that changes with the text, the headers, the macros and {@code target}. */
    public String cacheKey(String target) {
        try {
            MessageDigest digest = MessageDigest.getInstance("SHA-256");
            Stream.of(Stream.of(target, read(file)), HEADERS.stream().map(KernelSource::read), options().stream())
                    .flatMap(parts -> parts)
                    .forEach(part -> digest.update((part + '\0').getBytes(StandardCharsets.UTF_8)));
            return file + "-" + HexFormat.of().formatHex(digest.digest(), 0, 16);
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    private static KernelSource of(String file, Map<String, Object> macros) {
        SortedMap<String, String> texts = new TreeMap<>();
        macros.forEach((name, value) -> texts.put(name, value.toString()));
        return new KernelSource(file, Collections.unmodifiableSortedMap(texts));
    }

    private static String typeName(ElementType type) {
        return type.name().toLowerCase(Locale.ROOT);
    }
}
