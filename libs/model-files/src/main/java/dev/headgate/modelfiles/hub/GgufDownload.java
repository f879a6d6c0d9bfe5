package dev.headgate.modelfiles.hub;

import dev.headgate.modelfiles.gguf.GgufFiles;
import dev.headgate.modelfiles.hub.Fetcher.Remote;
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
    private final Fetcher fetcher;

    GgufDownload(String modelId, RepoCache cache, Fetcher fetcher) {
        this.modelId = modelId;
        this.cache = cache;
        this.fetcher = fetcher;
    }

    /** The first file of the model with this tag. */
    Path tagged(String tag, DownloadShare share) throws IOException {
        Optional<Path> cached = whole(GgufFiles.tagged(cachedModels(), tag));
        if (cached.isPresent()) {
            return cached.get();
        }
        fetcher.requireOnline(tag + " files");
        try (var _ = cache.lock("weights", share::follow)) {
            cached = whole(GgufFiles.tagged(cachedModels(), tag));
            if (cached.isPresent()) {
                return cached.get();
            }
            Remote source = fetcher.list(cache.commit(), true);
            List<String> models = models(source.files().keySet());
            return fetch(source, GgufFiles.tagged(models, tag).orElseThrow(() -> unknown(tag, models)), share);
        }
    }

    /** The default model of a repository that is known to have no safetensors. Empty if it has no GGUF either. */
    Optional<Path> byDefault(DownloadShare share) throws IOException {
        try (var _ = cache.lock("weights", share::follow)) {
            Optional<Path> cached = recordedDefault();
            if (cached.isPresent()) {
                return cached;
            }
            Remote source = fetcher.list(cache.commit(), true);
            Optional<String> model = GgufFiles.byDefault(models(source.files().keySet()));
            if (model.isEmpty()) {
                return Optional.empty();
            }
            Path file = fetch(source, model.get(), share);
            cache.setDefaultGguf(source.commit(), model.get());
            return Optional.of(file);
        }
    }

    /** What {@link #byDefault} chose in an earlier run, if it is still there. */
    Optional<Path> recordedDefault() throws IOException {
        return whole(cache.commit().flatMap(cache::defaultGguf).filter(PLAIN_NAME.asMatchPredicate()));
    }

    /** The nearest to the default among what is cached, for when the hub cannot say. */
    Optional<Path> cachedDefault() throws IOException {
        return whole(GgufFiles.byDefault(cachedModels()));
    }

    private Path fetch(Remote source, String model, DownloadShare share) throws IOException {
        List<String> parts = GgufFiles.parts(model);
        for (String part : parts) {
            if (!source.files().containsKey(part)) {
                throw new HubException(modelId + " lacks the split " + part + "; choose another tag or repository");
            }
        }
        fetcher.fetch(source, parts, share::publish);
        return cache.snapshot(source.commit()).resolve(model);
    }

    private Optional<Path> whole(Optional<String> model) throws IOException {
        return cache.commit()
                .flatMap(commit -> model.filter(
                                name -> GgufFiles.parts(name).stream().allMatch(part -> cache.has(commit, part)))
                        .map(cache.snapshot(commit)::resolve));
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
