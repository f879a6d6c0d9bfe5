package dev.headgate.worker.weights;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.headgate.runtime.cpu.PackedWeights;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.zip.CRC32C;

/** Packed weights, then the digest of the checkpoint that they came from, then a CRC-32C of both. */
record PackedFile(MemorySegment weights, String digest) {
    private static final int DIGEST_BYTES = 32;
    /** Written whole and aligned, so that the page cache can keep them as such. */
    private static final int HUGE_PAGE = 2 << 20;

    private static final long PIECE_BYTES = 64 << 20;

    /** Kernels keep raw addresses for as long as the process lives, so only a damaged file may be unmapped. */
    private static final List<MemorySegment> IN_USE = new CopyOnWriteArrayList<>();

    static long bytesFor(long weightBytes) {
        return weightBytes + DIGEST_BYTES + Integer.BYTES;
    }

    /** Through a channel, where a full disk is an exception and not a signal. */
    static void write(Path file, List<MemorySegment> weights, String digest) throws IOException {
        List<MemorySegment> parts = new ArrayList<>(weights);
        parts.add(MemorySegment.ofArray(digest.getBytes(US_ASCII)));
        parts.add(MemorySegment.ofBuffer(ByteBuffer.allocate(Integer.BYTES)));
        parts.getLast().set(ValueLayout.JAVA_INT_UNALIGNED, 0, checksum(parts.subList(0, parts.size() - 1)));
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE);
                Arena arena = Arena.ofConfined()) {
            ByteBuffer page = arena.allocate(HUGE_PAGE).asByteBuffer();
            for (ByteBuffer piece : pieces(parts)) {
                while (piece.hasRemaining()) {
                    int count = Math.min(piece.remaining(), page.remaining());
                    page.put(piece.slice(piece.position(), count));
                    piece.position(piece.position() + count);
                    if (!page.hasRemaining()) {
                        drain(page, channel);
                    }
                }
            }
            drain(page, channel);
        }
    }

    private static void drain(ByteBuffer page, FileChannel channel) throws IOException {
        for (page.flip(); page.hasRemaining(); ) {
            channel.write(page);
        }
        page.clear();
    }

    /** Empty if it is damaged. Checking it also brings in the pages, which the first step would wait for. */
    static Optional<PackedFile> map(Path file, long weightBytes) throws IOException {
        try (FileChannel channel = FileChannel.open(file)) {
            if (channel.size() != bytesFor(weightBytes)) {
                return Optional.empty();
            }
            MemorySegment all = channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size(), Arena.ofAuto());
            PackedWeights.preferHugePages(all);
            long checked = weightBytes + DIGEST_BYTES;
            if (checksum(List.of(all.asSlice(0, checked))) != all.get(ValueLayout.JAVA_INT_UNALIGNED, checked)) {
                return Optional.empty();
            }
            IN_USE.add(all);
            byte[] digest = all.asSlice(weightBytes, DIGEST_BYTES).toArray(ValueLayout.JAVA_BYTE);
            return Optional.of(new PackedFile(all.asSlice(0, weightBytes), new String(digest, US_ASCII)));
        }
    }

    private static int checksum(List<MemorySegment> parts) {
        var crc = new CRC32C();
        pieces(parts).forEach(crc::update);
        return (int) crc.getValue();
    }

    /** A byte buffer cannot pass 2 GiB. */
    private static List<ByteBuffer> pieces(List<MemorySegment> parts) {
        List<ByteBuffer> pieces = new ArrayList<>();
        for (MemorySegment part : parts) {
            for (long at = 0; at < part.byteSize(); at += PIECE_BYTES) {
                pieces.add(part.asSlice(at, Math.min(PIECE_BYTES, part.byteSize() - at))
                        .asByteBuffer());
            }
        }
        return pieces;
    }
}
