package dev.headgate.modelfiles.hub;

import java.io.Console;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoubleConsumer;
import java.util.function.LongConsumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Brings one model into the cache, for one caller.
 *
 * <p>A cached commit is never replaced by a newer one, so processes that start at different times load the same model.
 * Text files and weights have separate locks, so a caller that needs no weights never waits for them.
 */
public final class Hub {
    private static final Pattern MODEL_ID = Pattern.compile("(\\w[\\w.-]{0,95}/)?\\w[\\w.-]{0,95}");
    private static final List<String> REQUIRED_TEXT = List.of("config.json", "tokenizer.json");
    private static final List<String> OPTIONAL_TEXT = List.of(
            "generation_config.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja");

    /** What the hub says about the commit in use. */
    private record Remote(HubClient client, String commit, Map<String, RemoteFile> files) {}

    @FunctionalInterface
    private interface Watcher {
        void reached(long bytesDone, long bytes);
    }

    private final String modelId;
    private final HubSettings settings;
    private final RepoCache cache;
    private final PrintStream progress;
    private final Retries retries;
    private @Nullable Remote remote;

    public Hub(String modelId, Map<String, String> environment, PrintStream progress) {
        this(modelId, environment, progress, new Retries(Duration.ofMillis(500)));
    }

    Hub(String modelId, Map<String, String> environment, PrintStream progress, Retries retries) {
        if (!isModelId(modelId)) {
            throw new IllegalArgumentException("not a hub id: " + modelId);
        }
        this.modelId = modelId;
        this.settings = new HubSettings(environment);
        this.cache = new RepoCache(settings.cacheFolder(), modelId);
        this.progress = progress;
        this.retries = retries;
    }

    public static boolean isModelId(String text) {
        return MODEL_ID.matcher(text).matches() && !text.contains("..") && !text.contains("--");
    }

    /** Returns the model's folder. If the cache has everything, this neither connects nor writes. */
    public Path snapshot(boolean withWeights) {
        return snapshot(withWeights, _ -> {});
    }

    /** @param downloadedShare of the weights, from 0 to 1, whichever process fetches them */
    public Path snapshot(boolean withWeights, DoubleConsumer downloadedShare) {
        try {
            String commit = ensureText(withWeights);
            if (withWeights) {
                ensureWeights(commit, new DownloadShare(cache.shareNote(), downloadedShare));
            }
            return cache.snapshot(commit);
        } catch (IOException e) {
            throw new HubException(
                    "cannot store %s in %s (%s); free some space, or set HF_HOME to a writable folder"
                            .formatted(modelId, cache.folder(), e),
                    e);
        }
    }

    private String ensureText(boolean withWeights) throws IOException {
        Optional<String> usable = cache.commit().filter(this::hasRequiredText);
        if (usable.isPresent() && (settings.offline() || hasOptionalText(usable.get()))) {
            return usable.get();
        }
        requireOnline("files");
        try (var _ = cache.lock("text")) {
            Optional<String> fetched =
                    cache.commit().filter(this::hasRequiredText).filter(this::hasOptionalText);
            return fetched.isPresent() ? fetched.get() : fetchText(withWeights);
        } catch (HubException | IOException e) {
            // Another tool filled the cache without recording which files do not exist. Most likely it has them all.
            if (usable.isEmpty()) {
                throw e;
            }
            progress.println(
                    "Using the cached " + modelId + " without checking that it is complete: " + e.getMessage());
            return usable.get();
        }
    }

    private String fetchText(boolean withWeights) throws IOException {
        Remote source = remote(cache.commit());
        if (withWeights) {
            requireSafetensors(source); // First, since it is the best explanation of a GGUF repository.
        }
        List<String> present =
                OPTIONAL_TEXT.stream().filter(source.files()::containsKey).toList();
        fetch(source, Stream.concat(REQUIRED_TEXT.stream(), present.stream()).toList());
        for (String name : OPTIONAL_TEXT) {
            if (!present.contains(name)) {
                cache.markAbsent(source.commit(), name);
            }
        }
        return source.commit();
    }

    private void ensureWeights(String commit, DownloadShare share) throws IOException {
        if (hasWeights(commit)) {
            return;
        }
        requireOnline("weights");
        try (var _ = cache.lock("weights", share::follow)) {
            if (!hasWeights(commit)) {
                fetchWeights(remote(Optional.of(commit)), share);
            }
        }
    }

    private void fetchWeights(Remote source, DownloadShare share) throws IOException {
        requireSafetensors(source);
        if (source.files().containsKey(WeightFiles.SINGLE)) {
            fetch(source, List.of(WeightFiles.SINGLE), share::publish);
            return;
        }
        fetch(source, List.of(WeightFiles.INDEX));
        List<String> shards = cache.shards(source.commit())
                .orElseThrow(() -> new HubException("%s of %s is invalid: %s; choose another model"
                        .formatted(WeightFiles.INDEX, modelId, WeightFiles.INVALID_INDEX)));
        fetch(source, shards, share::publish);
    }

    private void fetch(Remote source, List<String> names) throws IOException {
        fetch(source, names, (_, _) -> {});
    }

    private void fetch(Remote source, List<String> names, Watcher watcher) throws IOException {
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
        progress.println("Downloading %s of %s (%s) to %s"
                .formatted(what, modelId, Progress.size(bytes), settings.cacheFolder()));
        long fetchedBytes = 0;
        for (RemoteFile file : missing) {
            long earlierBytes = fetchedBytes;
            watcher.reached(earlierBytes, bytes);
            download(source, file, bytesDone -> watcher.reached(earlierBytes + bytesDone, bytes));
            cache.link(source.commit(), file);
            fetchedBytes += file.size();
        }
    }

    private void download(Remote source, RemoteFile file, LongConsumer watcher) throws IOException {
        Path blob = cache.blob(file);
        // Blobs are shared between commits, but a link may also have been deleted because its blob was damaged.
        if (Files.isRegularFile(blob) && file.matches(blob)) {
            return;
        }
        try (var bar = new Progress(progress, isTerminal(), file, System::nanoTime)) {
            new BlobDownload(
                            file,
                            offset -> source.client().open(source.commit(), file, offset),
                            retries,
                            watcher.andThen(bar::update))
                    .saveAs(blob);
        }
    }

    private Remote remote(Optional<String> cachedCommit) {
        if (remote == null) {
            var client = new HubClient(modelId, settings, retries);
            String commit = cachedCommit.orElseGet(client::latestCommit);
            remote = new Remote(client, commit, client.list(commit));
        }
        return remote;
    }

    private boolean hasRequiredText(String commit) {
        return REQUIRED_TEXT.stream().allMatch(name -> cache.has(commit, name));
    }

    private boolean hasOptionalText(String commit) {
        return OPTIONAL_TEXT.stream().allMatch(name -> cache.has(commit, name) || cache.isKnownAbsent(commit, name));
    }

    private boolean hasWeights(String commit) {
        return cache.has(commit, WeightFiles.SINGLE)
                || cache.shards(commit)
                        .filter(shards -> shards.stream().allMatch(shard -> cache.has(commit, shard)))
                        .isPresent();
    }

    private void requireOnline(String what) {
        if (settings.offline()) {
            throw new HubException(
                    "the %s of %s are not all in %s, and HF_HUB_OFFLINE is set; unset it to download them"
                            .formatted(what, modelId, settings.cacheFolder()));
        }
    }

    private void requireSafetensors(Remote source) {
        if (!source.files().containsKey(WeightFiles.SINGLE) && !source.files().containsKey(WeightFiles.INDEX)) {
            throw new HubException(modelId
                    + " has no safetensors weights (GGUF, ONNX and PyTorch files cannot be loaded); choose a repository with "
                    + WeightFiles.SINGLE);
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
