package dev.headgate.modelfiles.hub;

import dev.headgate.modelfiles.gguf.GgufFile;
import java.io.Console;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Lists one repository and brings files of it into the cache. The caller holds the lock that covers them. */
final class RepoFetcher {
    /** What the hub says about the commit in use. */
    record Remote(HubClient client, String commit, Map<String, RemoteFile> files) {
        boolean hasSafetensors() {
            return files.containsKey(WeightFiles.SINGLE) || files.containsKey(WeightFiles.INDEX);
        }
    }

    @FunctionalInterface
    interface Watcher {
        void reached(long bytesDone, long bytes);
    }

    private final String modelId;
    private final HubSettings settings;
    private final RepoCache cache;
    private final PrintStream progress;
    private final Retries retries;
    private @Nullable Remote remote;

    RepoFetcher(String modelId, HubSettings settings, RepoCache cache, PrintStream progress, Retries retries) {
        this.modelId = modelId;
        this.settings = settings;
        this.cache = cache;
        this.progress = progress;
        this.retries = retries;
    }

    /** With the files at the top of the repository. */
    Remote remote(Optional<String> cachedCommit) {
        // Another process may have settled on a commit since this one last asked.
        if (remote == null || !cachedCommit.orElse(remote.commit()).equals(remote.commit())) {
            remote = list(cachedCommit, false);
        }
        return remote;
    }

    Remote list(Optional<String> cachedCommit, boolean withFolders) {
        var client = new HubClient(modelId, cache.revision(), settings, retries);
        String commit = cachedCommit.orElseGet(client::latestCommit);
        return new Remote(client, commit, client.list(commit, withFolders));
    }

    void fetch(Remote source, List<String> names) throws IOException {
        fetch(source, names, (_, _) -> {});
    }

    void fetch(Remote source, List<String> names, Watcher watcher) throws IOException {
        List<RemoteFile> missing = names.stream()
                .filter(name -> !cache.has(source.commit(), name))
                .map(name -> requireFile(source, name))
                .toList();
        if (missing.isEmpty()) {
            return;
        }
        if (cache.commit().isEmpty()) {
            cache.setCommit(source.commit()); // Before any file, so that a later run resumes this commit.
        }
        String what = missing.size() == 1 ? missing.getFirst().name() : missing.size() + " files";
        long bytes = missing.stream().mapToLong(RemoteFile::size).sum();
        progress.println("Downloading %s of %s (%s) to %s, at commit %s"
                .formatted(what, modelId, Progress.size(bytes), settings.cacheFolder(), source.commit()));
        try (var bar = new Progress(progress, isTerminal(), what, bytes, System::nanoTime)) {
            new ParallelDownload(source, cache, retries).run(missing, bytesDone -> {
                watcher.reached(bytesDone, bytes);
                bar.update(bytesDone);
            });
        }
    }

    /** Downloads nothing: each is read from the hub as far as its reader goes. */
    List<GgufFile> inPlace(Remote source, List<String> names) {
        var headers = new RemoteHeaders(source, retries);
        return names.stream()
                .map(name -> headers.open(Path.of(modelId, name), requireFile(source, name)))
                .toList();
    }

    void requireOnline(String what) {
        if (settings.offline()) {
            throw new HubException(
                    "the %s of %s are not all in %s, and HF_HUB_OFFLINE is set; unset it to download them"
                            .formatted(
                                    what,
                                    modelId + (cache.revision().equals(Hub.MAIN) ? "" : " at " + cache.revision()),
                                    settings.cacheFolder()));
        }
    }

    private RemoteFile requireFile(Remote source, String name) {
        RemoteFile file = source.files().get(name);
        if (file == null) {
            throw new HubException(modelId + " has no " + name + "; choose a repository in the transformers format");
        }
        if (!file.isWellFormed()) { // The hub masks checksums from those who may not download.
            throw new HubException(
                    "the hub gives no checksum for %s of %s; if the model is gated, accept its terms and set HF_TOKEN"
                            .formatted(name, modelId));
        }
        return file;
    }

    @SuppressWarnings("SystemConsoleNull") // JDK 25 again returns null where there is no terminal.
    private boolean isTerminal() {
        Console console = System.console();
        return console != null
                && console.isTerminal()
                && (progress.equals(System.err) || progress.equals(System.out))
                && !settings.first("TERM").orElse("").equals("dumb");
    }
}
