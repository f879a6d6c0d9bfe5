package dev.headgate.runtime.nvml;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNull;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;

/** One GPU, as NVML sees it. Any thread may ask. A value is NaN if the card does not give it, or no longer answers. */
public final class Gpu {
    /** Why clocks are held down. */
    public enum Throttle {
        POWER(0x4 | 0x80),
        THERMAL(0x20 | 0x40),
        HARDWARE(0x8);

        private final int bits;

        Throttle(int bits) {
            this.bits = bits;
        }
    }

    private static final int UUID_BYTES = 96;
    private static final int DIE_SENSOR = 0;

    /** {@code nvmlMemory_t}, the largest result: total, free and used. */
    private static final int RESULT_WORDS = 3;

    private final Nvml nvml;
    private final int index;
    private final MemorySegment handle;

    private Gpu(Nvml nvml, int index, MemorySegment handle) {
        this.nvml = nvml;
        this.index = index;
        this.handle = handle;
    }

    /** All that this process can see; none without a driver. */
    public static List<Gpu> all() {
        Nvml nvml = Nvml.open().orElse(null);
        List<Gpu> gpus = new ArrayList<>();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG);
            int count = nvml != null && nvml.call("nvmlDeviceGetCount_v2", out) ? out.get(JAVA_INT, 0) : 0;
            for (int index = 0; index < count; index++) {
                if (requireNonNull(nvml).call("nvmlDeviceGetHandleByIndex_v2", index, out)) {
                    gpus.add(new Gpu(nvml, index, out.get(ADDRESS, 0)));
                }
            }
        }
        return gpus;
    }

    /** NVML's, which {@code CUDA_VISIBLE_DEVICES} does not change. */
    public int index() {
        return index;
    }

    public String uuid() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment text = arena.allocate(UUID_BYTES + 1);
            return nvml.call("nvmlDeviceGetUUID", handle, text, UUID_BYTES) ? text.getString(0) : "unknown-" + index;
        }
    }

    public double memoryTotalBytes() {
        return read("nvmlDeviceGetMemoryInfo", out -> (double) out.getAtIndex(JAVA_LONG, 0));
    }

    public double memoryUsedBytes() {
        return read("nvmlDeviceGetMemoryInfo", out -> (double) out.getAtIndex(JAVA_LONG, 2));
    }

    /** The share of the time in which a kernel ran. */
    public double utilisation() {
        return read("nvmlDeviceGetUtilizationRates", out -> out.get(JAVA_INT, 0) / 100.0);
    }

    public double watts() {
        return read("nvmlDeviceGetPowerUsage", out -> out.get(JAVA_INT, 0) / 1000.0);
    }

    public double wattsLimit() {
        return read("nvmlDeviceGetEnforcedPowerLimit", out -> out.get(JAVA_INT, 0) / 1000.0);
    }

    public double celsius() {
        return read("nvmlDeviceGetTemperature", out -> out.get(JAVA_INT, 0), DIE_SENSOR);
    }

    /** 1 or 0. */
    public double throttled(Throttle reason) {
        // Old drivers have only the older name.
        String function = nvml.has("nvmlDeviceGetCurrentClocksEventReasons")
                ? "nvmlDeviceGetCurrentClocksEventReasons"
                : "nvmlDeviceGetCurrentClocksThrottleReasons";
        return read(function, out -> (out.get(JAVA_LONG, 0) & reason.bits) == 0 ? 0 : 1);
    }

    private double read(String function, ToDoubleFunction<MemorySegment> value, Object... selectors) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG, RESULT_WORDS);
            List<Object> arguments = new ArrayList<>(List.of(handle));
            arguments.addAll(List.of(selectors));
            arguments.add(out);
            return nvml.call(function, arguments.toArray()) ? value.applyAsDouble(out) : Double.NaN;
        }
    }
}
