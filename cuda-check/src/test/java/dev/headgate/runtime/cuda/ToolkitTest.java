package dev.headgate.runtime.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.runtime.DeltaShape;
import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.KvShape;
import dev.headgate.runtime.Packing;
import dev.headgate.runtime.SparseShape;
import dev.headgate.runtime.WeightFormat;
import dev.headgate.runtime.WindowKv;
import java.io.IOException;
import java.io.InputStream;
import java.lang.classfile.ClassFile;
import java.lang.classfile.constantpool.MethodRefEntry;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What NVIDIA's own tools can say without a GPU. It needs CUDA 13.0 in {@code headgate.toolkit}, with the driver's stub. */
class ToolkitTest {
    private static final Path LIBRARIES = Path.of(System.getProperty("headgate.toolkit"), "targets/x86_64-linux/lib");

    /** The small kernels in each type, and attention in the shapes of Llama 3, Qwen2.5, SmolLM2, Gemma 4, V4-Flash and the extremes. */
    private static List<KernelSource> sources() {
        List<KernelSource> sources = new ArrayList<>(List.of(
                KernelSource.rows(ElementType.BFLOAT16),
                KernelSource.rows(ElementType.FLOAT32),
                KernelSource.sampler(),
                KernelSource.blocks()));
        addPaged(sources, ElementType.BFLOAT16, new KvShape(32, 8, 128, ElementType.BFLOAT16), 4);
        addPaged(sources, ElementType.BFLOAT16, new KvShape(28, 4, 128, ElementType.FLOAT8_E4M3), 7);
        addPaged(sources, ElementType.BFLOAT16, new KvShape(30, 3, 64, ElementType.BFLOAT16), 3);
        addPaged(sources, ElementType.BFLOAT16, new KvShape(2, 1, 256, ElementType.FLOAT32), 8);
        addPaged(sources, ElementType.FLOAT32, new KvShape(3, 4, 20, ElementType.FLOAT32), 2);
        addPaged(sources, ElementType.BFLOAT16, new KvShape(10, 4, 512, ElementType.BFLOAT16), 8);
        addPaged(
                sources,
                ElementType.BFLOAT16,
                new PagedAttention.Shape(
                        new KvShape(50, 16, 256, ElementType.BFLOAT16), 2, 1024, WindowKv.ringPages(1024)));
        sources.add(KernelSource.deltaNet(ElementType.BFLOAT16, new DeltaShape(24, 16, 32, 128, 128, 4, false)));
        addSparse(sources, ElementType.BFLOAT16, flash(ElementType.BFLOAT16), 64, 512);
        addSparse(sources, ElementType.BFLOAT16, flash(ElementType.FLOAT8_E4M3), 64, 4096);
        addSparse(sources, ElementType.FLOAT32, flash(ElementType.FLOAT32), 5, 16);
        for (ElementType type : List.of(ElementType.BFLOAT16, ElementType.FLOAT32)) {
            sources.add(KernelSource.streams(type, 4));
            sources.add(KernelSource.experts(type));
            for (WeightFormat weights :
                    List.<WeightFormat>of(type, Packing.FLOAT8, Packing.SCALED_FLOAT8, Packing.FLOAT4)) {
                sources.add(KernelSource.product(type, weights, type, PagedAttention.usesTensorCores(type)));
            }
        }
        return sources;
    }

    private static SparseShape flash(ElementType cache) {
        return new SparseShape(List.of(SparseShape.Reach.values()), 128, 512, 64, 128, 4, 128, cache, cache);
    }

    private static void addSparse(
            List<KernelSource> sources, ElementType type, SparseShape shape, int heads, int chosen) {
        sources.add(KernelSource.compress(type, shape));
        sources.add(KernelSource.indexer(type, shape, heads, chosen));
        sources.add(KernelSource.sparseAttention(type, shape, heads));
    }

    private static void addPaged(List<KernelSource> sources, ElementType type, KvShape kv, int group) {
        addPaged(sources, type, new PagedAttention.Shape(kv, group, 0, 0));
    }

    private static void addPaged(List<KernelSource> sources, ElementType type, PagedAttention.Shape shape) {
        sources.add(KernelSource.paged("rotate.cu", type, shape));
        sources.add(KernelSource.paged("decode_attention.cu", type, shape));
        if (PagedAttention.usesTensorCores(type)) {
            sources.add(KernelSource.paged("prefill_attention.cu", type, shape));
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {80, 90, 120})
    void everyKernelCompilesWithoutSpillsOrLocalMemory(int architecture) {
        assertThat(Nvrtc.version()).isEqualTo("13.0");
        assertThat(sources()).allSatisfy(source -> {
            Nvrtc.Output output = Nvrtc.compile(source, architecture);
            assertThat(output.cubin()).startsWith(0x7f, 'E', 'L', 'F');
            assertThat(output.log()
                            .lines()
                            .filter(line -> line.contains("spill") || line.contains("warning"))
                            .map(String::strip))
                    .isNotEmpty()
                    .containsOnly("ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads");
        });
    }

    @ParameterizedTest
    @CsvSource({
        "cudart, stubs/libcuda.so",
        "nvrtc, libnvrtc.so.13",
        "cublas, libcublas.so.13",
        "nccl, ../../../lib/libnccl.so.2"
    })
    void theFacadeCallsOnlyWhatCuda13Exports(String preset, String library, @TempDir Path folder) throws IOException {
        Path binding = folder.resolve("binding.so");
        try (InputStream in =
                getClass().getResourceAsStream("/org/bytedeco/cuda/linux-x86_64/libjni" + preset + ".so")) {
            Files.copy(in, binding);
        }
        Set<String> bound = symbols("--undefined-only", binding);
        Set<String> exported = symbols("--defined-only", LIBRARIES.resolve(library));

        // The headers turn most names into versioned ones.
        assertThat(calls("org/bytedeco/cuda/global/" + preset))
                .hasSizeGreaterThan(5)
                .allSatisfy(call -> assertThat(bound.stream()
                                .filter(symbol -> symbol.matches(call + "(WithFlags)?(_v\\d)?"))
                                .toList())
                        .as(call)
                        .isNotEmpty()
                        .isSubsetOf(exported));
    }

    private static Set<String> calls(String owner) throws IOException {
        Set<String> calls = new TreeSet<>();
        for (String facade : List.of("NvidiaCuda", "NvidiaCuda$Caller", "Nvrtc", "Nccl")) {
            try (InputStream in = ToolkitTest.class.getResourceAsStream(facade + ".class")) {
                for (var entry : ClassFile.of().parse(in.readAllBytes()).constantPool()) {
                    if (entry instanceof MethodRefEntry method
                            && method.owner().asInternalName().equals(owner)) {
                        calls.add(method.name().stringValue());
                    }
                }
            }
        }
        return calls;
    }

    private static Set<String> symbols(String which, Path library) {
        return Tools.run(List.of("nm", "--dynamic", "--format=just-symbols", which, library.toString()))
                .lines()
                .map(line -> line.replaceFirst("@.*", ""))
                .collect(Collectors.toSet());
    }

    @Test
    void aDriverWithoutAGpuIsRefusedInOneLine(@TempDir Path folder) {
        assertThatThrownBy(() -> NvidiaCuda.open(0, folder))
                .isInstanceOf(CudaException.class)
                .hasMessageStartingWith("no NVIDIA driver was found")
                .hasMessageNotContaining("\n");
    }

    @Test
    void aKernelIsCompiledOnceAndAgainIfItsFileIsDamaged(@TempDir Path folder) throws IOException {
        var cache = new CubinCache(folder.resolve("kernels"));
        var compiled = new AtomicInteger();
        Supplier<byte[]> compiler = () -> {
            compiled.incrementAndGet();
            return Nvrtc.compile(KernelSource.blocks(), 90).cubin();
        };
        byte[] first = cache.get("blocks", compiler);
        assertThat(cache.get("blocks", compiler)).isEqualTo(first);
        assertThat(compiled).hasValue(1);

        Files.write(folder.resolve("kernels/blocks.cubin"), Arrays.copyOf(first, 100));
        assertThat(cache.get("blocks", compiler)).hasSameSizeAs(first);
        assertThat(compiled).hasValue(2);
    }
}
