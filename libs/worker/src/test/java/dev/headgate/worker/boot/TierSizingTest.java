package dev.headgate.worker.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.launch.Role;
import dev.headgate.launch.Settings;
import dev.headgate.launch.StartupException;
import dev.headgate.protocol.cache.CacheLayout;
import dev.headgate.protocol.cache.PoolShape;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TierSizingTest {
    private static final long GB = 1_000_000_000L;

    /** Pages of 1 MB. */
    private static final CacheLayout LAYOUT =
            new CacheLayout(100, List.of(new CacheLayout.Group("kv", "test", 1, 1, 10_000)), null);

    private static final PoolShape POOL = new PoolShape(LAYOUT, 1_000, 0);

    @TempDir
    Path folder;

    private long hostBytes(String flags, long availableBytes) {
        String[] arguments = flags.isEmpty()
                ? new String[0]
                : flags.replace("DIR", folder.toString()).split(" ");
        var sizing = new TierSizing(Settings.parse(Role.PREFILL, arguments, Map.of()), availableBytes, 1L << 30);
        sizing.checkEarly(LAYOUT);
        return sizing.hostBytes(POOL, 10 * GB);
    }

    @ParameterizedTest
    @CsvSource({
        "'', 0",
        "--hicache-size=0, 0",
        "--hicache-size=300, 300000",
        "--hicache-size=300GB --workers-per-host=2, 150000",
        "--hicache-size=1GiB, 1073",
        "--hicache-ratio=1.5, 1500",
        "--hicache-ratio=1.5 --workers-per-host=2, 1500",
        "--hicache-ratio=1.5 --hicache-size=0.5, 500",
        "--hicache-dir=DIR, 2000"
    })
    void givesWholePages(String flags, long pages) {
        assertThat(hostBytes(flags, 480 * GB)).isEqualTo(pages * 1_000_000);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "--hicache-size=500|would take 500.46 GB, and 480.00 GB is available",
                "--hicache-size=475|at least 10.46 GB besides, would take 485.46 GB",
                "--hicache-size=300 --workers-per-host=2 --host-memory=310GB|2 workers, each with 150.00 GB",
                "--hicache-size=1000 --workers-per-host=2 --host-memory=2TB|a worker with 500.00 GB",
                "--hicache-ratio=250 --workers-per-host=2|not enough memory for --hicache-ratio 250: 2 workers",
                "--hicache-size=100KB|one page of this model needs 1.0 MB",
                "--hicache-disk-size=1|--hicache-disk-size needs --hicache-dir",
                "--hicache-dir=DIR --hicache-disk-size=1MB|--hicache-disk-size is 1.0 MB, and one page"
            })
    void refusesWithTheNumbers(String flags, String message) {
        assertThatThrownBy(() -> hostBytes(flags, 480 * GB))
                .isInstanceOf(StartupException.class)
                .hasMessageContaining(message);
    }

    @Test
    void anIndexThatWouldCrowdTheHeapIsRefused() {
        assertThatThrownBy(() -> hostBytes("--hicache-size=4TB", 5_000 * GB)).hasMessageContaining("raise -Xmx");
    }

    @Test
    void aFolderThatCannotBeMadeIsNamed() throws IOException {
        Files.createFile(folder.resolve("file"));

        assertThatThrownBy(() -> hostBytes("--hicache-dir=DIR/file", 480 * GB))
                .isInstanceOf(StartupException.class)
                .hasMessageContainingAll("--hicache-dir " + folder.resolve("file"), "cannot be used");
    }
}
