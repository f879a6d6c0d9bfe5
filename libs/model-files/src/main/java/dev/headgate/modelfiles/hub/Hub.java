package dev.headgate.modelfiles.hub;

import dev.headgate.modelfiles.gguf.GgufFile;
import dev.headgate.modelfiles.hub.RepoFetcher.Remote;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoubleConsumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Brings one model into the cache, for one caller.
 *
 * <p>A cached commit is never replaced by a newer one, so processes that start at different times load the same model.
 * Text files and weights have separate locks, so a caller that needs no weights never waits for them.
 */
public final class Hub {
    public static final String MAIN = "main";
    static final String TEMPLATE_FOLDER = "additional_chat_templates";
    public static final String TOOL_TEMPLATE = TEMPLATE_FOLDER + "/tool_use.jinja";

    private static final Pattern MODEL_ID = Pattern.compile("(\\w[\\w.-]{0,95}/)?\\w[\\w.-]{0,95}");
    private static final List<String> REQUIRED_TEXT = List.of("config.json", "tokenizer.json");
    private static final List<String> OPTIONAL_TEXT = List.of(
            "generation_config.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja");

    private final String modelId;
    private final HubSettings settings;
    private final RepoCache cache;
    private final PrintStream progress;
    private final RepoFetcher fetcher;

    /** For checking a cached model that will be used anyway if the hub cannot be asked. */
    private final RepoFetcher checker;

    public Hub(String modelId, Map<String, String> environment, PrintStream progress) {
        this(modelId, MAIN, environment, progress);
    }

    /** @param revision a branch, a tag or a commit */
    public Hub(String modelId, String revision, Map<String, String> environment, PrintStream progress) {
        this(modelId, revision, environment, progress, new Retries(Retries::pause, progress::println));
    }

    Hub(String modelId, String revision, Map<String, String> environment, PrintStream progress, Retries retries) {
        if (!isModelId(modelId)) {
            throw new IllegalArgumentException("not a hub id: " + modelId);
        }
        this.modelId = modelId;
        this.settings = new HubSettings(environment);
        this.cache = new RepoCache(settings.cacheFolder().resolve("models--" + modelId.replace("/", "--")), revision);
        this.progress = progress;
        this.fetcher = new RepoFetcher(modelId, settings, cache, progress, retries);
        this.checker = new RepoFetcher(modelId, settings, cache, progress, retries.impatient());
    }

    public static boolean isModelId(String text) {
        return MODEL_ID.matcher(text).matches() && !text.contains("..") && !text.contains("--");
    }

    /** Whether this is a model's folder in the cache, such as {@code models--owner--name}, wherever it is mounted. */
    public static boolean isCachedRepository(Path folder) throws IOException {
        return Files.isDirectory(folder.resolve("snapshots"))
                && !Files.exists(folder.resolve("config.json"))
                && (Files.isDirectory(folder.resolve("refs"))
                        || !new RepoCache(folder, MAIN).commits().isEmpty());
    }

    /** The snapshot of such a folder that a revision names. A download by commit leaves no {@code main}, so an only one will do. */
    public static Path snapshotIn(Path repository, Optional<String> revision) throws IOException {
        var cache = new RepoCache(repository, revision.orElse(MAIN));
        List<String> commits = cache.commits();
        return cache.commit()
                .or(() -> commits.stream()
                        .filter(_ -> revision.isEmpty() && commits.size() == 1)
                        .findFirst())
                .filter(commits::contains)
                .map(cache::snapshot)
                .orElseThrow(() -> new HubException("%s is a folder of the hub's cache without a snapshot of %s; %s"
                        .formatted(
                                repository,
                                cache.revision(),
                                commits.isEmpty()
                                        ? "download the model"
                                        : "give --revision one of " + String.join(", ", commits))));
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
                ensureWeights(commit, new DownloadFraction(cache.shareNote(), downloadedShare));
            }
            return cache.snapshot(commit);
        } catch (IOException e) {
            throw cannotStore(e);
        }
    }

    /**
     * Returns the files of a GGUF model, which it downloads only {@code withWeights}. Without a tag, that is
     * empty for a repository that has safetensors or no GGUF: ask for its {@link #snapshot}.
     */
    public Optional<List<GgufFile>> gguf(Optional<String> tag, boolean withWeights, DoubleConsumer downloadedShare) {
        var share = new DownloadFraction(cache.shareNote(), downloadedShare);
        var download = new GgufDownload(modelId, cache, fetcher, withWeights, share);
        try {
            return tag.isPresent() ? Optional.of(download.tagged(tag.get())) : defaultGguf(download);
        } catch (IOException e) {
            throw cannotStore(e);
        }
    }

    private Optional<List<GgufFile>> defaultGguf(GgufDownload download) throws IOException {
        Optional<String> commit = cache.commit();
        if (commit.filter(this::hasWeights).isPresent()) {
            return Optional.empty();
        }
        Optional<List<GgufFile>> recorded = download.recordedDefault();
        if (recorded.isPresent()) {
            return recorded;
        }
        Optional<List<GgufFile>> cached = download.cachedDefault();
        if (settings.offline()
                || (cached.isEmpty() && commit.filter(this::hasRequiredText).isPresent())) {
            return cached;
        }
        try {
            if ((cached.isPresent() ? checker : fetcher).remote(commit).hasSafetensors()) {
                return Optional.empty();
            }
        } catch (HubException e) {
            Path file = cached.orElseThrow(() -> e).getFirst().path();
            progress.println("Using the cached " + file.getFileName() + " without checking that it is the default: "
                    + e.getMessage());
            return cached;
        }
        return download.byDefault();
    }

    private HubException cannotStore(IOException cause) {
        return new HubException(
                "cannot store %s in %s (%s); free some space, or set HF_HOME to a writable folder"
                        .formatted(modelId, cache.folder(), cause),
                cause);
    }

    private String ensureText(boolean withWeights) throws IOException {
        Optional<String> usable = cache.commit().filter(this::hasRequiredText);
        if (usable.isPresent() && (settings.offline() || hasOptionalText(usable.get()))) {
            return usable.get();
        }
        fetcher.requireOnline("files");
        try (var _ = cache.lock("text")) {
            Optional<String> fetched =
                    cache.commit().filter(this::hasRequiredText).filter(this::hasOptionalText);
            return fetched.isPresent() ? fetched.get() : fetchText(usable.isPresent() ? checker : fetcher, withWeights);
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

    private String fetchText(RepoFetcher from, boolean withWeights) throws IOException {
        Remote source = from.remote(cache.commit());
        if (!source.files().containsKey("config.json")) {
            OtherFormats.describe(source.files().keySet()).ifPresent(format -> {
                throw new HubException(modelId + " " + format);
            });
        }
        if (withWeights) {
            requireSafetensors(source); // First, since it is the best explanation of a repository in another format.
        }
        List<String> present =
                OPTIONAL_TEXT.stream().filter(source.files()::containsKey).toList();
        // First, since a cache that has the other files counts as complete: older ones never recorded its absence.
        from.fetch(
                source,
                Stream.of(TOOL_TEMPLATE).filter(source.files()::containsKey).toList());
        from.fetch(
                source, Stream.concat(REQUIRED_TEXT.stream(), present.stream()).toList());
        for (String name : OPTIONAL_TEXT) {
            if (!present.contains(name)) {
                cache.markAbsent(source.commit(), name);
            }
        }
        return source.commit();
    }

    private void ensureWeights(String commit, DownloadFraction share) throws IOException {
        if (hasWeights(commit)) {
            return;
        }
        fetcher.requireOnline("weights");
        try (var _ = cache.lock("weights", share::follow)) {
            if (!hasWeights(commit)) {
                fetchWeights(fetcher.remote(Optional.of(commit)), share);
            }
        }
    }

    private void fetchWeights(Remote source, DownloadFraction share) throws IOException {
        requireSafetensors(source);
        if (source.files().containsKey(WeightFiles.SINGLE)) {
            fetcher.fetch(source, List.of(WeightFiles.SINGLE), share::publish);
            return;
        }
        fetcher.fetch(source, List.of(WeightFiles.INDEX));
        List<String> shards = cache.shards(source.commit())
                .orElseThrow(() -> new HubException("%s of %s is invalid: %s; choose another model"
                        .formatted(WeightFiles.INDEX, modelId, WeightFiles.INVALID_INDEX)));
        fetcher.fetch(source, shards, share::publish);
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

    private void requireSafetensors(Remote source) {
        if (!source.hasSafetensors()) {
            throw new HubException(modelId
                    + " has no safetensors weights (ONNX and PyTorch files cannot be loaded); choose a repository with "
                    + WeightFiles.SINGLE + ", or a GGUF as in owner/name:Q4_K_M");
        }
    }
}
