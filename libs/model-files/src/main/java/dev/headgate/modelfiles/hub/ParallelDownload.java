package dev.headgate.modelfiles.hub;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;

/** Brings files of one commit into the cache, several at a time. The caller holds the lock that covers them. */
final class ParallelDownload {
    /** As in {@code huggingface_hub}. */
    static final int CONNECTIONS = 8;

    private static final long REPORT_MILLIS = 50;

    private final RepoFetcher.Remote source;
    private final RepoCache cache;
    private final Retries retries;
    private final Map<RemoteFile, Long> bytesDone = new ConcurrentHashMap<>();

    ParallelDownload(RepoFetcher.Remote source, RepoCache cache, Retries retries) {
        this.source = source;
        this.cache = cache;
        this.retries = retries;
    }

    /**
     * The first failure ends the other downloads, which a later run resumes. None outlives this call.
     *
     * @param watcher told the bytes so far, on the calling thread
     */
    void run(List<RemoteFile> files, LongConsumer watcher) throws IOException {
        requireSpace(files);
        watcher.accept(total());
        // Files with the same content share a blob, which only one thread may write.
        Collection<List<RemoteFile>> byBlob = files.stream()
                .collect(Collectors.groupingBy(RemoteFile::hash, LinkedHashMap::new, Collectors.toList()))
                .values();
        // Only a virtual thread can be interrupted while it reads a socket.
        try (var threads =
                Executors.newFixedThreadPool(CONNECTIONS, Thread.ofVirtual().factory())) {
            try {
                var downloads = new ExecutorCompletionService<Boolean>(threads);
                for (List<RemoteFile> same : byBlob) {
                    var _ = downloads.submit(() -> fetchAll(same));
                }
                await(downloads, byBlob.size(), watcher);
            } finally {
                threads.shutdownNow();
            }
        }
    }

    private void await(ExecutorCompletionService<Boolean> downloads, int count, LongConsumer watcher)
            throws IOException {
        try {
            for (int left = count; left > 0; watcher.accept(total())) {
                Future<Boolean> ended = downloads.poll(REPORT_MILLIS, MILLISECONDS);
                if (ended != null) {
                    ended.get();
                    left--;
                }
            }
        } catch (InterruptedException e) {
            throw Retries.interrupted(e);
        } catch (ExecutionException e) {
            switch (e.getCause()) {
                case IOException disk -> throw disk;
                case RuntimeException failure -> throw failure;
                case null, default -> throw new IllegalStateException(e);
            }
        }
    }

    /** For all the files together, so that a disk that is too small says so at once, and is not filled. */
    private void requireSpace(List<RemoteFile> files) throws IOException {
        long missing = 0;
        for (RemoteFile file : files) {
            Path blob = cache.blob(file);
            long stored = (Files.exists(blob) ? blob : BlobDownload.partial(blob))
                    .toFile()
                    .length();
            bytesDone.put(file, Math.min(stored, file.size()));
            missing += Math.max(0, file.size() - stored);
        }
        long free = cache.folder().toFile().getUsableSpace(); // Zero where the file system does not say.
        if (free > 0 && free < missing) {
            throw new IOException(
                    "the download needs %s, and %s is free".formatted(Progress.size(missing), Progress.size(free)));
        }
    }

    private boolean fetchAll(List<RemoteFile> files) throws IOException {
        for (RemoteFile file : files) {
            Path blob = cache.blob(file);
            // Blobs are shared between commits, but a link may also have been deleted because its blob was damaged.
            if (!Files.isRegularFile(blob) || !file.matches(blob)) {
                new BlobDownload(
                                file,
                                offset -> source.client().open(source.commit(), file, offset),
                                retries,
                                bytes -> bytesDone.put(file, bytes))
                        .saveAs(blob);
            }
            cache.link(source.commit(), file);
            bytesDone.put(file, file.size());
        }
        return true;
    }

    private long total() {
        return bytesDone.values().stream().mapToLong(Long::longValue).sum();
    }
}
