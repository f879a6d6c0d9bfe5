package dev.headgate.modelfiles.hub;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.security.MessageDigest;
import java.util.function.LongConsumer;

/** Fetches one file, resuming what an earlier run left. The blob appears only once it is whole, verified and on disk. */
final class BlobDownload {
    /**
     * Not {@code huggingface_hub}'s plain ".incomplete": it takes flock locks and the JDK takes POSIX locks, which do not
     * see each other, so the two must not write to the same file.
     */
    static final String PARTIAL_SUFFIX = ".headgate.incomplete";

    /** Where a file comes from. */
    @FunctionalInterface
    interface Source {
        HubClient.Body open(long offset) throws IOException;
    }

    private final RemoteFile file;
    private final Source source;
    private final Retries retries;
    private final LongConsumer progress;
    private final byte[] buffer = new byte[256 * 1024];
    private MessageDigest digest;
    private long bytesDone;

    BlobDownload(RemoteFile file, Source source, Retries retries, LongConsumer progress) {
        this.file = file;
        this.source = source;
        this.retries = retries;
        this.progress = progress;
        this.digest = file.newDigest();
    }

    static Path partial(Path blob) {
        return blob.resolveSibling(blob.getFileName() + PARTIAL_SUFFIX);
    }

    /** The caller holds the lock that covers {@code blob}. An {@link IOException} is the disk's, not the network's. */
    void saveAs(Path blob) throws IOException {
        Path partial = partial(blob);
        try (var out = FileChannel.open(partial, CREATE, READ, WRITE)) {
            digestExisting(out);
            for (int round = 1; !completeAndVerify(out); round++) {
                // One mismatch is forgiven: a crash may have left wrong bytes in the partial file.
                if (round == 2) {
                    throw new HubException(
                            file.name() + " arrived twice with the wrong checksum; check HF_ENDPOINT and any proxy");
                }
            }
            out.force(true);
        } catch (UncheckedIOException e) {
            throw new IOException(e.getMessage(), e);
        }
        Files.move(partial, blob, StandardCopyOption.ATOMIC_MOVE);
    }

    private void digestExisting(FileChannel out) throws IOException {
        for (int count; (count = out.read(ByteBuffer.wrap(buffer))) > 0; bytesDone += count) {
            digest.update(buffer, 0, count);
        }
    }

    private boolean completeAndVerify(FileChannel out) {
        if (bytesDone < file.size()) {
            retries.run("download " + file.name(), () -> bytesDone, () -> receiveRest(out));
        }
        if (file.matches(digest)) {
            return true;
        }
        startOver(out);
        return false;
    }

    private long receiveRest(FileChannel out) throws IOException {
        HubClient.Body body = source.open(bytesDone);
        try (InputStream in = body.content()) {
            if (body.offset() != bytesDone) {
                startOver(out);
            }
            while (bytesDone < file.size()) {
                int count = in.read(buffer, 0, (int) Math.min(buffer.length, file.size() - bytesDone));
                if (count < 0) {
                    throw new EOFException(
                            "the connection closed after " + bytesDone + " of " + file.size() + " bytes");
                }
                append(out, count);
                progress.accept(bytesDone);
            }
        }
        return bytesDone;
    }

    // Disk failures are unchecked in these two, so that they are not retried as network failures.

    private void append(FileChannel out, int count) {
        try {
            for (var bytes = ByteBuffer.wrap(buffer, 0, count); bytes.hasRemaining(); ) {
                out.write(bytes);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        digest.update(buffer, 0, count);
        bytesDone += count;
    }

    private void startOver(FileChannel out) {
        try {
            out.truncate(0);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        digest = file.newDigest();
        bytesDone = 0;
    }
}
