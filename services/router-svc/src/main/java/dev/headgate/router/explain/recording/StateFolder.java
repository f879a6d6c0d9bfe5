package dev.headgate.router.explain.recording;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jboss.logging.Logger;

/**
 * Keeps the recorder's reels on disk, as JSON lines. Each reel has two files, and the older is dropped when the newer is
 * as long as the reel. One thread writes them from a bounded queue, so a slow or full disk only loses records.
 */
public final class StateFolder implements AutoCloseable {
    private static final Logger LOG = Logger.getLogger(StateFolder.class);
    private static final int MOST_QUEUED = 8_192;
    private static final Duration CLOSING_TIME = Duration.ofSeconds(2);
    private static final FileAttribute<?> PRIVATE_FILE =
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------"));

    private static final ObjectMapper JSON = JsonMapper.builder()
            .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
            .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
            .defaultPropertyInclusion(JsonInclude.Value.construct(JsonInclude.Include.NON_NULL, null))
            .build();

    private final Path folder;
    private final FileChannel lock;
    private final ThreadPoolExecutor writer = new ThreadPoolExecutor(
            1,
            1,
            0,
            TimeUnit.SECONDS,
            new ArrayBlockingQueue<>(MOST_QUEUED),
            Thread.ofPlatform().daemon().name("recorder").factory(),
            new ThreadPoolExecutor.DiscardPolicy());
    private boolean failing;

    private StateFolder(Path folder, FileChannel lock) {
        this.folder = folder;
        this.lock = lock;
    }

    /** @throws IOException also if another router has it */
    public static StateFolder open(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            Files.createDirectories(
                    folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        }
        var lock = FileChannel.open(
                folder.resolve("recorder.lock"),
                Set.of(StandardOpenOption.CREATE, StandardOpenOption.WRITE),
                PRIVATE_FILE);
        if (lock.tryLock() == null) {
            lock.close();
            throw new IOException("another router is using it");
        }
        return new StateFolder(folder, lock);
    }

    /** Gives {@code restored} what was kept, oldest first, and returns what stores more. Lines that cannot be read are skipped. */
    public <T> Consumer<T> reel(String name, Class<T> type, int length, Consumer<T> restored) {
        var reel = new ReelFiles(folder.resolve(name + ".v1.jsonl"), folder.resolve(name + ".v1.older.jsonl"), length);
        read(reel.older, type, restored);
        reel.lines = read(reel.newer, type, restored);
        return record -> writer.execute(() -> write(reel, record));
    }

    private static <T> int read(Path file, Class<T> type, Consumer<T> restored) {
        int lines = 0;
        try (var in = new BufferedReader(new InputStreamReader(Files.newInputStream(file), UTF_8))) {
            for (String line; (line = in.readLine()) != null; ) {
                lines += line.isEmpty() ? 0 : 1;
                parse(line, type).ifPresent(restored);
            }
        } catch (NoSuchFileException _) {
            // Nothing has been recorded yet.
        } catch (IOException e) {
            LOG.warnf("%s could not be read, so the recorder starts without it: %s", file, e);
        }
        return lines;
    }

    private static <T> Optional<T> parse(String line, Class<T> type) {
        try {
            return Optional.ofNullable(JSON.readValue(line, type));
        } catch (JsonProcessingException _) {
            return Optional.empty();
        }
    }

    private void write(ReelFiles reel, Object record) {
        try {
            reel.append(JSON.writeValueAsString(record));
            failing = false;
        } catch (IOException e) {
            reel.torn = true;
            if (!failing) {
                LOG.warnf("The recorder cannot write to %s, and keeps its records in memory only: %s", folder, e);
            }
            failing = true;
        }
    }

    @Override
    public void close() throws IOException {
        writer.shutdown();
        try (lock) {
            if (!writer.awaitTermination(CLOSING_TIME.toMillis(), TimeUnit.MILLISECONDS)) {
                LOG.warnf("The recorder's last records did not reach %s", folder);
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    private static final class ReelFiles {
        final Path newer;
        final Path older;
        final int length;
        int lines;

        /** Whether the file may end in half a line, as after a kill. */
        boolean torn = true;

        ReelFiles(Path newer, Path older, int length) {
            this.newer = newer;
            this.older = older;
            this.length = length;
        }

        void append(String line) throws IOException {
            if (lines >= length) {
                lines = 0;
                if (Files.exists(newer)) {
                    Files.move(newer, older, StandardCopyOption.REPLACE_EXISTING);
                }
            }
            try (var file = FileChannel.open(
                    newer, Set.of(StandardOpenOption.CREATE, StandardOpenOption.APPEND), PRIVATE_FILE)) {
                ByteBuffer bytes = UTF_8.encode((torn && file.size() > 0 ? "\n" : "") + line + "\n");
                lines++;
                while (bytes.hasRemaining()) {
                    file.write(bytes);
                }
            }
            torn = false;
        }
    }
}
