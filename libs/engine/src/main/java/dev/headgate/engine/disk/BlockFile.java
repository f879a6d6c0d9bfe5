package dev.headgate.engine.disk;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.OptionalInt;
import java.util.zip.CRC32C;

/** One block on disk. Its header is big-endian: magic, version, name, seal, and a CRC-32C of all the rest. */
final class BlockFile {
    static final int HEADER_BYTES = 4 * Integer.BYTES + BlockName.BYTES;

    private static final int MAGIC = 0x48474b56; // HGKV
    private static final int VERSION = 1;
    private static final int SEAL_AT = HEADER_BYTES - 2 * Integer.BYTES;

    private BlockFile() {}

    static void write(FileChannel file, BlockName name, int seal, List<MemorySegment> pieces) throws IOException {
        CacheFolder.writeFully(file, header(name, seal, pieces));
        for (MemorySegment piece : pieces) {
            CacheFolder.writeFully(file, piece.asByteBuffer());
        }
    }

    /** Fills the pieces and returns the seal, unless the file is missing, damaged, misnamed or of another version. */
    static OptionalInt read(Path path, BlockName name, List<MemorySegment> pieces) {
        try (var file = FileChannel.open(path, StandardOpenOption.READ)) {
            var header = ByteBuffer.allocate(HEADER_BYTES);
            boolean whole = file.size() == bytes(pieces) && CacheFolder.readFully(file, header);
            for (MemorySegment piece : pieces) {
                whole = whole && CacheFolder.readFully(file, piece.asByteBuffer());
            }
            int seal = header.getInt(SEAL_AT);
            return whole && header.flip().equals(header(name, seal, pieces))
                    ? OptionalInt.of(seal)
                    : OptionalInt.empty();
        } catch (IOException _) {
            return OptionalInt.empty();
        }
    }

    static long bytes(List<MemorySegment> pieces) {
        return HEADER_BYTES + pieces.stream().mapToLong(MemorySegment::byteSize).sum();
    }

    private static ByteBuffer header(BlockName name, int seal, List<MemorySegment> pieces) {
        ByteBuffer header = name.writeTo(
                        ByteBuffer.allocate(HEADER_BYTES).putInt(MAGIC).putInt(VERSION))
                .putInt(seal);
        var crc = new CRC32C();
        crc.update(header.array(), 0, header.position());
        pieces.forEach(piece -> crc.update(piece.asByteBuffer()));
        return header.putInt((int) crc.getValue()).flip();
    }
}
