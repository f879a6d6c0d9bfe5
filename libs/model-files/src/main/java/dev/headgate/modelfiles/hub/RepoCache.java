package dev.headgate.modelfiles.hub;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * One repository's folder in the Hugging Face cache. Every change is atomic, so reading needs no lock.
 *
 * <pre>
 * refs/REVISION             the commit in use for a branch or tag
 * blobs/HASH                contents
 * snapshots/COMMIT/NAME     links to blobs; this is the model folder
 * .no_exist/COMMIT/NAME     marks a file that the commit does not have
 * trees/COMMIT.json         the commit's files, if huggingface_hub recorded them
 * .headgate/COMMIT          the GGUF that stands for a commit without safetensors
 * </pre>
 */
final class RepoCache {
    private static final ObjectMapper JSON = new ObjectMapper();

    /** Safe as a path under {@code refs}. */
    private static final Pattern REVISION = Pattern.compile("\\w[\\w.+=-]{0,200}(/\\w[\\w.+=-]{0,200}){0,8}");

    private static final int MAX_DEPTH = 4;
    private static final int MAX_FILES = 100_000;

    private final Path folder;
    private final Path locks;
    private final String revision;

    /** @param revision a commit, or the name of a ref */
    RepoCache(Path folder, String revision) {
        if (!REVISION.matcher(revision).matches()) {
            throw new HubException("--revision " + revision + " is not the name of a branch, a tag or a commit");
        }
        this.folder = folder;
        this.locks = folder.resolveSibling(".locks").resolve(folder.getFileName());
        this.revision = revision;
    }

    String revision() {
        return revision;
    }

    static boolean isCommit(String text) {
        return text.matches("[0-9a-f]{40}");
    }

    Path folder() {
        return folder;
    }

    CacheLock lock(String purpose) throws IOException {
        return lock(purpose, () -> {});
    }

    CacheLock lock(String purpose, Runnable whileWaiting) throws IOException {
        return CacheLock.acquire(locks, "headgate-" + purpose + ".lock", whileWaiting);
    }

    /** Where the holder of the weights' lock says how far it is. */
    Path shareNote() {
        return locks.resolve("headgate-weights.share");
    }

    Optional<String> commit() throws IOException {
        if (isCommit(revision)) {
            return Optional.of(revision);
        }
        Path ref = folder.resolve("refs").resolve(revision);
        return Files.isRegularFile(ref)
                ? Optional.of(Files.readString(ref).strip()).filter(RepoCache::isCommit)
                : Optional.empty();
    }

    void setCommit(String commit) throws IOException {
        Path ref = folder.resolve("refs").resolve(revision);
        Files.createDirectories(ref.getParent());
        // Staged outside refs/, where huggingface_hub would take it for a branch.
        Files.move(Files.writeString(folder.resolve("main.tmp"), commit), ref, ATOMIC_MOVE);
    }

    /** The commits that have a snapshot. */
    List<String> commits() throws IOException {
        try (Stream<Path> snapshots = Files.list(folder.resolve("snapshots"))) {
            return snapshots
                    .map(snapshot -> snapshot.getFileName().toString())
                    .filter(RepoCache::isCommit)
                    .sorted()
                    .toList();
        }
    }

    Path snapshot(String commit) {
        return folder.resolve("snapshots").resolve(commit);
    }

    boolean has(String commit, String name) {
        return Files.isRegularFile(snapshot(commit).resolve(name));
    }

    /** The paths of the commit's cached files. */
    List<String> names(String commit) throws IOException {
        Path snapshot = snapshot(commit);
        if (!Files.isDirectory(snapshot)) {
            return List.of();
        }
        try (Stream<Path> files = Files.walk(snapshot, MAX_DEPTH)) {
            return files.limit(MAX_FILES)
                    .filter(Files::isRegularFile)
                    .map(file -> snapshot.relativize(file).toString())
                    .toList();
        } catch (UncheckedIOException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    Optional<String> defaultGguf(String commit) {
        try {
            return Optional.of(Files.readString(folder.resolve(".headgate").resolve(commit)));
        } catch (IOException _) {
            return Optional.empty();
        }
    }

    void setDefaultGguf(String commit, String name) throws IOException {
        Path notes = Files.createDirectories(folder.resolve(".headgate"));
        Files.move(Files.writeString(notes.resolve("next.tmp"), name), notes.resolve(commit), ATOMIC_MOVE);
    }

    boolean isKnownAbsent(String commit, String name) {
        if (Files.exists(absenceMarks(commit).resolve(name))) {
            return true;
        }
        JsonNode files = readJson(folder.resolve("trees/" + commit + ".json")).path("files");
        return !files.isEmpty() && !files.has(name);
    }

    void markAbsent(String commit, String name) throws IOException {
        Files.write(Files.createDirectories(absenceMarks(commit)).resolve(name), new byte[0]);
    }

    /** The shards that the cached index names; empty if there is no valid index. */
    Optional<List<String>> shards(String commit) {
        return WeightFiles.shardsOf(readJson(snapshot(commit).resolve(WeightFiles.INDEX)));
    }

    Path blob(RemoteFile file) throws IOException {
        return Files.createDirectories(folder.resolve("blobs")).resolve(file.hash());
    }

    void link(String commit, RemoteFile file) throws IOException {
        Path link = snapshot(commit).resolve(file.name());
        Path parent = Objects.requireNonNull(link.getParent());
        Files.createDirectories(parent);
        if (Files.isRegularFile(link)) {
            return;
        }
        Files.deleteIfExists(link); // Dangling, if its blob was deleted.
        try {
            Files.createSymbolicLink(link, parent.relativize(blob(file)));
        } catch (UnsupportedOperationException | FileSystemException _) {
            Files.move(blob(file), link, ATOMIC_MOVE); // As huggingface_hub does where there are no links.
        }
    }

    private Path absenceMarks(String commit) {
        return folder.resolve(".no_exist").resolve(commit);
    }

    private static JsonNode readJson(Path file) {
        try {
            return JSON.readTree(file.toFile());
        } catch (IOException _) {
            return JSON.missingNode();
        }
    }
}
