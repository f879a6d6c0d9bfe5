package dev.headgate.runtime.cpu.product;

import dev.headgate.runtime.ElementType;
import dev.headgate.runtime.WeightFormat;
import dev.headgate.runtime.cpu.simd.Simd;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Chooses each format's kernel: the fastest that this processor runs and that agrees with its Java twin. Thread-safe. */
public final class KernelSet {
    /** Names the set to use, or {@code java}. */
    public static final String PROPERTY = "headgate.cpu.kernels";

    private static final String JAVA = "java";

    /** Something that may have a faster kernel for what a twin computes. */
    interface Source {
        String name();

        Optional<ProductKernel> kernelFor(ProductKernel twin);

        default Optional<PanelKernel> panelKernel() {
            return Optional.empty();
        }
    }

    private final List<? extends Source> sources;
    private final boolean rounding;
    private final Map<WeightFormat, ProductKernel> chosen = new HashMap<>();
    private final Set<String> names = new TreeSet<>();
    private final Set<String> warnings;

    KernelSet(List<? extends Source> sources, boolean rounding, List<String> warnings) {
        this.sources = sources;
        this.rounding = rounding;
        this.warnings = new LinkedHashSet<>(warnings);
    }

    /**
     * @param rounding whether rows may be rounded to the weights' precision where that is faster
     * @throws IllegalArgumentException if {@link #PROPERTY} names a set that cannot run here
     */
    public static KernelSet ofThisHost(boolean rounding) {
        String wanted = System.getProperty(PROPERTY, "");
        if (wanted.equals(JAVA)) {
            return new KernelSet(List.of(), rounding, List.of());
        }
        Host host = Host.INSTANCE;
        // Pinning the vector width is how unlike hosts are made to give the same bits, so it holds here too.
        List<NativeLibrary> usable = host.libraries.stream()
                .filter(library -> wanted.isEmpty()
                        ? library.set.vectorBits <= Simd.FLOATS.vectorBitSize()
                        : library.name().equals(wanted))
                .toList();
        if (usable.isEmpty() && !wanted.isEmpty()) {
            throw new IllegalArgumentException(PROPERTY + " is " + wanted + ", but this host can run only "
                    + Stream.concat(host.libraries.stream().map(Source::name), Stream.of(JAVA))
                            .collect(Collectors.joining(", ")));
        }
        String cost = "The Java kernels run, which are several times slower with quantised weights, because ";
        return new KernelSet(usable, rounding, usable.isEmpty() ? List.of(cost + host.obstacle) : List.of());
    }

    /** The portable kernels, which round nothing. */
    public static KernelSet ofJava() {
        return new KernelSet(List.of(), false, List.of());
    }

    public synchronized ProductKernel kernelFor(WeightFormat format) {
        return chosen.computeIfAbsent(format, this::choose);
    }

    /** Every one gives the same bits, so it is no part of {@link #numerics}. */
    public synchronized PanelKernel panelKernel() {
        for (Source source : sources) {
            Optional<PanelKernel> kernel = source.panelKernel();
            if (kernel.isPresent() && KernelCheck.agreesWithJava(kernel.get())) {
                return kernel.get();
            }
            kernel.ifPresent(_ -> warnings.add("The " + source.name()
                    + " kernel for attention disagrees with its Java twin, so a slower one runs"));
        }
        return PanelKernel.JAVA;
    }

    /** The sets that the chosen kernels come from. */
    public synchronized String name() {
        return names.isEmpty() ? JAVA : String.join("+", names);
    }

    /** What the chosen kernels compute other than float32 sums of stored floats, as a suffix. */
    public synchronized String numerics() {
        return chosen.values().stream()
                .map(ProductKernel::numerics)
                .filter(name -> !name.isEmpty())
                .distinct()
                .sorted()
                .map(name -> "-" + name)
                .collect(Collectors.joining());
    }

    /** Why kernels are slower than they could be. */
    public synchronized List<String> warnings() {
        return List.copyOf(warnings);
    }

    private ProductKernel choose(WeightFormat format) {
        ProductKernel java = javaKernel(format, rounding);
        for (ProductKernel twin :
                rounding && format == ElementType.BFLOAT16 ? List.of(new PairKernel(), java) : List.of(java)) {
            for (Source source : sources) {
                Optional<ProductKernel> kernel = source.kernelFor(twin);
                if (kernel.isPresent() && KernelCheck.agree(format, kernel.get(), twin)) {
                    names.add(source.name());
                    return kernel.get();
                }
                kernel.ifPresent(_ -> warnings.add("The " + source.name() + " kernel for "
                        + twin.layout().name() + " disagrees with its Java twin, so a slower one runs"));
            }
        }
        names.add(JAVA);
        return java;
    }

    static ProductKernel javaKernel(WeightFormat format, boolean rounding) {
        PanelLayout layout = PanelLayout.of(format);
        if (layout instanceof BlockPanels blocks) {
            return rounding ? new IntegerKernel(blocks) : new FloatKernel(blocks);
        }
        return new FloatKernel((LinePanels) layout);
    }

    /** The libraries that this processor runs, loaded once. */
    private static final class Host {
        static final Host INSTANCE = new Host();

        final List<NativeLibrary> libraries = new ArrayList<>();
        String obstacle = "this build has no native kernels; install a C compiler and build again";

        Host() {
            try {
                for (InstructionSet set : InstructionSet.values()) {
                    NativeLibrary.load(set).ifPresent(libraries::add);
                }
            } catch (IOException e) {
                obstacle = "the native kernels cannot be loaded (" + e + "); set java.io.tmpdir to another folder";
            }
            if (!libraries.isEmpty()) {
                obstacle = "the native kernels need AVX2, or NEON with dot products";
            }
            libraries.removeIf(library -> !library.runsHere());
        }
    }
}
