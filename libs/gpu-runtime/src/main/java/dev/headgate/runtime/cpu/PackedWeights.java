package dev.headgate.runtime.cpu;

import dev.headgate.runtime.Device;
import dev.headgate.runtime.cpu.product.KernelSet;
import dev.headgate.runtime.cpu.product.PanelLayout;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** All of one device's matrices, which can be saved, and replaced by a copy that other processes share. */
public final class PackedWeights {
    private final NativeMemory memory = new NativeMemory();
    private final List<PackedBand> bands = new ArrayList<>();
    private final KernelSet kernels;

    PackedWeights(KernelSet kernels) {
        this.kernels = kernels;
    }

    /** Equal layouts of equal weights have equal bytes. */
    public String layout() {
        return bands.stream().map(PackedBand::layout).collect(Collectors.joining(",", PanelLayout.VERSION + ":", ""));
    }

    public long bytes() {
        return bands.stream().mapToLong(PackedBand::bytes).sum();
    }

    /** The bytes, in order, once every matrix has been written. They are valid until {@link #adopt}. */
    public List<MemorySegment> contents() {
        return bands.stream().map(PackedBand::panels).toList();
    }

    /** Asks for a mapped file that has not been read yet to come in huge pages, which decoding streams faster. */
    public static void preferHugePages(MemorySegment mapped) {
        try (var system = new NativeMemory()) {
            system.preferHugePages(mapped.address(), mapped.byteSize());
        }
    }

    /** Frees its own memory for a copy of the contents, which must outlive the device. No step may be running. */
    public void adopt(MemorySegment copy) {
        long at = copy.asSlice(0, bytes()).address();
        for (PackedBand band : bands) {
            band.moveTo(at);
            at += band.bytes();
        }
        memory.close();
    }

    CpuMatrix add(int inputs, List<Device.Band> parts) {
        List<PackedBand> packed = new ArrayList<>();
        int outputs = 0;
        for (Device.Band part : parts) {
            packed.add(new PackedBand(memory, kernels.kernelFor(part.format()), outputs, part, inputs));
            outputs += part.outputs();
        }
        bands.addAll(packed);
        return new CpuMatrix(List.copyOf(packed), outputs, inputs);
    }

    void close() {
        memory.close();
    }
}
