package dev.headgate.sim;

import com.google.common.jimfs.Configuration;
import com.google.common.jimfs.Jimfs;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.FileSystem;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** The folder that all of a cluster's workers share, on a file system in memory. */
final class VirtualDisk implements AutoCloseable {
    private final FileSystem files = Jimfs.newFileSystem(Configuration.unix().toBuilder()
            .setAttributeViews("basic", "posix")
            .setBlockSize(256)
            .setMaxSize(20_000_000)
            .build());

    Path folder() {
        return files.getPath("/cache");
    }

    List<Path> files() {
        if (!Files.exists(folder())) {
            return List.of();
        }
        try (Stream<Path> all = Files.walk(folder())) {
            return all.filter(Files::isRegularFile).sorted().toList();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** As a file system with blocks of 4 KiB counts. */
    long bytes() {
        return files().stream()
                .mapToLong(file -> Math.ceilDiv(read(file).length, 4096) * 4096L)
                .sum();
    }

    /** Another program takes all the room that is left. */
    void fill() throws IOException {
        Files.write(
                files.getPath("/other"),
                new byte[Math.toIntExact(Files.getFileStore(folder()).getUsableSpace())]);
    }

    /** Deletes, cuts short or changes about half of the files, the journal among them. */
    void damage(World world) {
        try {
            for (Path file : files()) {
                byte[] bytes = read(file);
                switch (bytes.length == 0 ? 0 : world.random.nextInt(6)) {
                    case 0 -> Files.delete(file);
                    case 1 -> Files.write(file, Arrays.copyOf(bytes, world.random.nextInt(bytes.length)));
                    case 2 -> {
                        VirtualTransport.flipBit(world, MemorySegment.ofArray(bytes));
                        Files.write(file, bytes);
                    }
                    default -> {}
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static byte[] read(Path file) {
        try {
            return Files.readAllBytes(file);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() throws IOException {
        files.close();
    }
}
