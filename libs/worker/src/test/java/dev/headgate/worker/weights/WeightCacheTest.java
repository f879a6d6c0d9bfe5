package dev.headgate.worker.weights;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.headgate.modelfiles.Checkpoint;
import dev.headgate.modelfiles.ModelFolder;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class WeightCacheTest {
    private static final int BYTES = 1000;
    private static final String DIGEST = "0123456789abcdef".repeat(2);

    @TempDir
    Path folder;

    private final List<String> packed = new CopyOnWriteArrayList<>();

    private PackedFile obtain(Path where, String key) throws IOException {
        byte[] bytes = new byte[BYTES];
        Arrays.fill(bytes, (byte) key.charAt(0));
        MemorySegment weights = MemorySegment.ofArray(bytes);
        PackedFile file = new WeightCache(where, 2 * PackedFile.bytesFor(BYTES)).obtain(key, BYTES, () -> {
            packed.add(key);
            return new WeightCache.Contents(List.of(weights.asSlice(0, 64), weights.asSlice(64)), DIGEST);
        });
        assertThat(file.weights().toArray(ValueLayout.JAVA_BYTE)).isEqualTo(bytes);
        assertThat(file.digest()).isEqualTo(DIGEST);
        return file;
    }

    private List<Path> entries() throws IOException {
        try (var files = Files.list(folder)) {
            return files.filter(file -> file.toString().endsWith(".weights")).toList();
        }
    }

    @Test
    void workersThatStartTogetherPackOnce() throws Exception {
        try (var threads = Executors.newFixedThreadPool(4)) {
            for (var worker :
                    threads.invokeAll(Collections.<Callable<PackedFile>>nCopies(4, () -> obtain(folder, "a")))) {
                assertThat(worker.get().weights().isMapped()).isTrue();
            }
        }

        assertThat(packed).containsExactly("a");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aDamagedFileIsPackedAgain(boolean truncated) throws IOException {
        obtain(folder, "a");
        Path file = entries().getFirst();
        byte[] bytes = Files.readAllBytes(file);
        bytes[500] ^= 1;
        Files.write(file, truncated ? Arrays.copyOf(bytes, 100) : bytes);

        obtain(folder, "a");

        assertThat(packed).containsExactly("a", "a");
    }

    @Test
    void theLeastRecentlyUsedMakesWayAndStaysReadableForItsWorker() throws IOException {
        Path foreign = Files.writeString(folder.resolve("notes.txt"), "x".repeat(5000));
        Path abandoned = Files.createFile(folder.resolve("weights-123.tmp"));
        obtain(folder, "a");
        PackedFile evicted = obtain(folder, "b");
        for (Path entry : entries()) {
            Files.setLastModifiedTime(entry, FileTime.fromMillis(0));
        }

        for (String key : List.of("a", "c", "a")) {
            obtain(folder, key);
        }

        assertThat(packed).containsExactly("a", "b", "c");
        assertThat(entries()).hasSize(2);
        assertThat(evicted.weights().toArray(ValueLayout.JAVA_BYTE)).containsOnly('b');
        assertThat(foreign).exists();
        assertThat(abandoned).doesNotExist();
    }

    @Test
    void weightsPackedByTheHeaderOfAReplacedFileAreNotFoundByTheNextStart() throws IOException {
        Path fixtures = Path.of(System.getProperty("headgate.root"), "fixtures", "gguf");
        Path model = Files.copy(fixtures.resolve("llama.gguf"), folder.resolve("model.gguf"));
        Checkpoint stale = Checkpoint.open(ModelFolder.local(model));
        Files.copy(fixtures.resolve("mixed.gguf"), model, StandardCopyOption.REPLACE_EXISTING);

        assertThat(WeightPacker.identity(Checkpoint.open(ModelFolder.local(model))))
                .isEqualTo(WeightPacker.identity(Checkpoint.open(ModelFolder.local(model))))
                .isNotEqualTo(WeightPacker.identity(stale));
    }

    @Test
    void refusesBeforePackingWhatItCannotKeep() throws IOException {
        Path notAFolder = Files.createFile(folder.resolve("file"));

        assertThatThrownBy(() -> obtain(notAFolder, "a")).isInstanceOf(IOException.class);
        assertThatThrownBy(() -> new WeightCache(folder, 10).obtain("a", BYTES, null))
                .hasMessageContaining("--weight-cache-size");
        assertThatThrownBy(() -> new WeightCache(folder, Long.MAX_VALUE).obtain("a", 1L << 60, null))
                .hasMessageContaining("would fill the disk");
        assertThat(packed).isEmpty();
    }
}
