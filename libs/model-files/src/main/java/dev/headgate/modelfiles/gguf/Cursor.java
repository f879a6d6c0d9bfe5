package dev.headgate.modelfiles.gguf;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** Reads little-endian values from a file. Every length is held against the file's size before it is believed. */
final class Cursor {
    /** Far above any header: the largest vocabularies take 16 MB. */
    private static final long MAX_SPAN_BYTES = 128L << 20;

    private static final int BUFFER_BYTES = 64 * 1024;

    @FunctionalInterface
    interface Reading<T> {
        T from(Cursor cursor) throws IOException;
    }

    private final Path file;
    private final GgufFile source;
    private final long fileBytes;
    private final long start;
    private final ByteBuffer buffer =
            ByteBuffer.allocate(BUFFER_BYTES).order(ByteOrder.LITTLE_ENDIAN).limit(0);
    private long position;

    private Cursor(GgufFile source, long start) throws IOException {
        this.file = source.path();
        this.source = source;
        this.fileBytes = source.size();
        this.start = start;
        this.position = start;
    }

    static <T> T read(GgufFile source, long offset, Reading<T> reading) {
        Path file = source.path();
        try {
            return reading.from(new Cursor(source, offset));
        } catch (NoSuchFileException e) {
            throw new GgufException(file + " is missing; copy or download it again", e);
        } catch (IOException e) {
            throw new GgufException("cannot read " + file + " (" + e + "); check its permissions", e);
        }
    }

    long position() {
        return position;
    }

    long fileBytes() {
        return fileBytes;
    }

    /** The next {@code bytes}, of which there are at most eight, are at the position of the result. */
    ByteBuffer next(int bytes) throws IOException {
        require(bytes);
        fill(bytes);
        position += bytes;
        return buffer;
    }

    int int32() throws IOException {
        return next(Integer.BYTES).getInt();
    }

    long int64() throws IOException {
        return next(Long.BYTES).getLong();
    }

    /** Reads how many items follow, each of at least {@code itemBytes}. */
    int count(String what, int itemBytes, int most) throws IOException {
        long count = int64();
        if (count < 0 || count > most) {
            throw damaged("%s is %s, over the limit of %s".formatted(what, Long.toUnsignedString(count), most));
        }
        require(count * itemBytes);
        return (int) count;
    }

    String string(String what, int maxBytes) throws IOException {
        byte[] bytes = new byte[count(what, 1, maxBytes)];
        for (int done = 0; done < bytes.length; ) {
            fill(1);
            int part = Math.min(buffer.remaining(), bytes.length - done);
            buffer.get(bytes, done, part);
            position += part;
            done += part;
        }
        return new String(bytes, UTF_8);
    }

    void skipString() throws IOException {
        skip(count("the length of a string", 1, (int) MAX_SPAN_BYTES));
    }

    void skip(long bytes) {
        require(bytes);
        buffer.position((int) Math.min(buffer.limit(), buffer.position() + bytes));
        position += bytes;
    }

    GgufException damaged(String problem) {
        return GgufException.damaged(file, problem);
    }

    private void require(long bytes) {
        if (bytes > fileBytes - position) {
            throw GgufException.truncated(file, fileBytes, position + bytes);
        }
        if (position + bytes - start > MAX_SPAN_BYTES) {
            throw damaged("its header is larger than " + (MAX_SPAN_BYTES >> 20) + " MiB");
        }
    }

    private void fill(int bytes) throws IOException {
        if (buffer.remaining() >= bytes) {
            return;
        }
        buffer.compact();
        while (buffer.position() < bytes) {
            if (source.read(buffer, position + buffer.position()) < 0) {
                throw GgufException.truncated(file, source.size(), position + bytes);
            }
        }
        buffer.flip();
    }
}
