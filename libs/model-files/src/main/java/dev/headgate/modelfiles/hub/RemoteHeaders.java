package dev.headgate.modelfiles.hub;

import dev.headgate.modelfiles.gguf.GgufFile;
import dev.headgate.modelfiles.hub.RepoFetcher.Remote;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.SequencedMap;

/**
 * Reads a GGUF model's files in place on the hub, for their headers. Only a whole file has a checksum, so what arrives
 * stays in memory and never enters the cache. Thread-safe.
 */
final class RemoteHeaders {
    /** The longest header takes a few requests. */
    private static final int BLOCK_BYTES = 4 << 20;

    private static final int MAX_BLOCKS = 8;

    private record Block(RemoteFile file, long offset) {}

    private final Remote source;
    private final Retries retries;

    /** The least recently used first. */
    private final SequencedMap<Block, byte[]> blocks = new LinkedHashMap<>();

    RemoteHeaders(Remote source, Retries retries) {
        this.source = source;
        this.retries = retries;
    }

    GgufFile open(Path name, RemoteFile file) {
        return new GgufFile() {
            @Override
            public Path path() {
                return name;
            }

            @Override
            public long size() {
                return file.size();
            }

            @Override
            public int read(ByteBuffer target, long offset) {
                if (offset >= file.size()) {
                    return -1;
                }
                int start = (int) (offset % BLOCK_BYTES);
                byte[] bytes = bytes(new Block(file, offset - start));
                int count = Math.min(target.remaining(), bytes.length - start);
                target.put(bytes, start, count);
                return count;
            }
        };
    }

    private synchronized byte[] bytes(Block block) {
        byte[] bytes = blocks.get(block);
        if (bytes == null) {
            bytes = retries.run("read the header of " + block.file().name(), () -> 0, () -> receive(block));
        }
        blocks.putLast(block, bytes);
        if (blocks.size() > MAX_BLOCKS) {
            blocks.pollFirstEntry();
        }
        return bytes;
    }

    private byte[] receive(Block block) throws IOException {
        byte[] bytes = new byte[(int) Math.min(BLOCK_BYTES, block.file().size() - block.offset())];
        HubClient.Body body = source.client().open(source.commit(), block.file(), block.offset());
        try (InputStream in = body.content()) {
            in.skipNBytes(block.offset() - body.offset());
            if (in.readNBytes(bytes, 0, bytes.length) < bytes.length) {
                throw new EOFException("the connection closed early");
            }
        }
        return bytes;
    }
}
