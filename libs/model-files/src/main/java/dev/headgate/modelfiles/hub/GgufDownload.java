package dev.headgate.modelfiles.hub;

import dev.headgate.modelfiles.gguf.GgufFile;
import dev.headgate.modelfiles.gguf.GgufFiles;
import dev.headgate.modelfiles.hub.RepoFetcher.Remote;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/** Chooses one GGUF model of a repository, and brings only its files into the cache. */
final class GgufDownload {
    /** Safe as a path under the snapshot, and in an address. */
    private static final Pattern PLAIN_NAME = Pattern.compile("(\\w[\\w.+-]{0,200}/){0,3}\\w[\\w.+-]{0,250}");

    private static final int MAX_LISTED_TAGS = 60;

    private final String modelId;
    private final RepoCache cache;
    private final RepoFetcher fetcher;
    private final boolean withWeights;
    private final DownloadFraction share;

    /** @param withWeights if not, files that the cache lacks are left on the hub and read there */
    GgufDownload(String modelId, RepoCache cache, RepoFetcher fetcher, boolean withWeights, DownloadFraction share) {
        this.modelId = modelId;
        this.cache = cache;
        this.fetcher = fetcher;
        this.withWeights = withWeights;
        this.share = share;
    }

    List<GgufFile> tagged(String tag) throws IOException {
        Optional<List<GgufFile>> cached = whole(GgufFiles.tagged(cachedModels(), tag));
        if (cached.isPresent()) {
            return cached.get();
        }
        fetcher.requireOnline(tag + " files");
        Remote source = list();
        List<String> models = models(source.files().keySet());
        return obtain(source, GgufFiles.tagged(models, tag).orElseThrow(() -> unknown(tag, models)));
    }

    /** For a repository that is known to have no safetensors. Empty if it has no GGUF either. */
    Optional<List<GgufFile>> byDefault() throws IOException {
        Remote source = list();
        Optional<String> model = GgufFiles.byDefault(models(source.files().keySet()));
        if (model.isEmpty()) {
            return Optional.empty();
        }
        try (var _ = cache.lock("text")) {
            cache.setDefaultGguf(source.commit(), model.get());
        }
        return Optional.of(obtain(source, model.get()));
    }

    /** What {@link #byDefault} chose in an earlier run, if it is cached. */
    Optional<List<GgufFile>> recordedDefault() throws IOException {
        return whole(cache.commit().flatMap(cache::defaultGguf).filter(PLAIN_NAME.asMatchPredicate()));
    }

    /** The nearest to the default among what is cached, for when the hub cannot say. */
    Optional<List<GgufFile>> cachedDefault() throws IOException {
        return whole(GgufFiles.byDefault(cachedModels()));
    }

    /** Settles the commit, so that a header read now and the file fetched later are of one model. */
    private Remote list() throws IOException {
        try (var _ = cache.lock("text")) {
            Optional<String> commit = cache.commit();
            Remote source = fetcher.list(commit, true);
            if (commit.isEmpty() && !models(source.files().keySet()).isEmpty()) {
                cache.setCommit(source.commit());
            }
            return source;
        }
    }

    private List<GgufFile> obtain(Remote source, String model) throws IOException {
        List<String> parts = GgufFiles.parts(model);
        for (String part : parts) {
            if (!source.files().containsKey(part)) {
                throw new HubException(modelId + " lacks the split " + part + "; choose another tag or repository");
            }
        }
        if (!isWhole(source.commit(), model)) {
            if (!withWeights) {
                return fetcher.inPlace(source, parts);
            }
            try (var _ = cache.lock("weights", share::follow)) {
                fetcher.fetch(source, parts, share::publish);
            }
        }
        return cached(source.commit(), model);
    }

    private Optional<List<GgufFile>> whole(Optional<String> model) throws IOException {
        return cache.commit()
                .flatMap(commit -> model.filter(name -> isWhole(commit, name)).map(name -> cached(commit, name)));
    }

    private boolean isWhole(String commit, String model) {
        return GgufFiles.parts(model).stream().allMatch(part -> cache.has(commit, part));
    }

    private List<GgufFile> cached(String commit, String model) {
        Path snapshot = cache.snapshot(commit).toAbsolutePath().normalize();
        return GgufFiles.parts(model).stream()
                .<GgufFile>map(part -> new GgufFile.Local(snapshot.resolve(part)))
                .toList();
    }

    private List<String> cachedModels() throws IOException {
        Optional<String> commit = cache.commit();
        return commit.isEmpty() ? List.of() : models(cache.names(commit.get()));
    }

    private static List<String> models(Collection<String> names) {
        return GgufFiles.models(
                names.stream().filter(PLAIN_NAME.asMatchPredicate()).toList());
    }

    private HubException unknown(String tag, List<String> models) {
        if (models.isEmpty()) {
            return new HubException(
                    "%s has no GGUF files; leave out :%s, or choose a repository that has".formatted(modelId, tag));
        }
        List<String> tags =
                GgufFiles.tags(models.stream().limit(MAX_LISTED_TAGS).toList());
        return new HubException("%s has no GGUF with the tag %s; it has %s%s"
                .formatted(modelId, tag, String.join(", ", tags), models.size() > MAX_LISTED_TAGS ? " and more" : ""));
    }
}
