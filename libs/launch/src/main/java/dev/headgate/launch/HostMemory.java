package dev.headgate.launch;

import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.OptionalLong;
import java.util.stream.Stream;

/** How much more memory this process can take. */
public final class HostMemory {
    private HostMemory() {}

    public static long availableBytes() {
        var system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        // The JVM knows the container's limit, but counts the page cache as used, although the kernel would give it up.
        OptionalLong onHost = field(Path.of("/proc/meminfo"), "MemAvailable:");
        if (onHost.isEmpty()) {
            return system.getTotalMemorySize() / 2;
        }
        Path cgroup = Path.of("/sys/fs/cgroup/memory.stat");
        long heldInContainer =
                field(cgroup, "anon").orElse(0) + field(cgroup, "shmem").orElse(0);
        return Math.max(0, Math.min(onHost.getAsLong() * 1024, system.getTotalMemorySize() - heldInContainer));
    }

    private static OptionalLong field(Path file, String name) {
        try (Stream<String> lines = Files.lines(file)) {
            return lines.map(line -> line.split("\\s+", 3))
                    .filter(words -> words.length > 1 && words[0].equals(name))
                    .mapToLong(words -> Long.parseLong(words[1]))
                    .findFirst();
        } catch (IOException _) {
            return OptionalLong.empty();
        }
    }
}
