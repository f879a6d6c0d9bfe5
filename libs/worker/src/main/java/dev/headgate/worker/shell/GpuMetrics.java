package dev.headgate.worker.shell;

import dev.headgate.runtime.nvml.Gpu;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.List;
import java.util.Locale;
import java.util.function.ToDoubleFunction;

/** The series of one GPU. Each worker exports every GPU that it can see, so queries take the maximum by {@code uuid}. */
record GpuMetrics(Gpu gpu, MeterRegistry registry) {
    static void register(List<Gpu> gpus, MeterRegistry registry) {
        gpus.forEach(gpu -> new GpuMetrics(gpu, registry).register());
    }

    private void register() {
        gauge("memory.used.bytes", "GPU memory in use, by every process", Gpu::memoryUsedBytes);
        gauge("memory.capacity.bytes", "GPU memory in all", Gpu::memoryTotalBytes);
        gauge("utilization.ratio", "The share of the time in which a kernel ran", Gpu::utilisation);
        gauge("power.watts", "Power drawn", Gpu::watts);
        gauge("power.limit.watts", "The power limit in force", Gpu::wattsLimit);
        gauge("temperature.celsius", "The temperature of the die", Gpu::celsius);
        for (Gpu.Throttle reason : Gpu.Throttle.values()) {
            gauge(
                    "throttled",
                    "1 while the clocks are held down for this reason",
                    card -> card.throttled(reason),
                    "reason",
                    reason.name().toLowerCase(Locale.ROOT));
        }
    }

    private void gauge(String name, String help, ToDoubleFunction<Gpu> value, String... tags) {
        Gauge.builder("headgate.gpu." + name, gpu, value)
                .strongReference(true)
                .description(help)
                .tags("gpu", Integer.toString(gpu.index()), "uuid", gpu.uuid())
                .tags(tags)
                .register(registry);
    }
}
