package dev.headgate.modelfiles.gguf;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/** The bytes of one file, which may still be on a server. */
public interface GgufFile {
    /** Where it is, or else what to call it. */
    Path path();

    long size() throws IOException;

    /** Reads some bytes from {@code offset} on, and returns how many: -1 at the end. */
    int read(ByteBuffer target, long offset) throws IOException;

    /** A file on this machine. */
    record Local(Path path) implements GgufFile {
        @Override
        public long size() throws IOException {
            return Files.size(path);
        }

        @Override
        public int read(ByteBuffer target, long offset) throws IOException {
            try (var channel = FileChannel.open(path)) {
                return channel.read(target, offset);
            }
        }
    }
}
