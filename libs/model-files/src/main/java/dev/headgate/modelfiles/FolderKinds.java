package dev.headgate.modelfiles;

import dev.headgate.modelfiles.hub.OtherFormats;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Says what a folder is, when it is not a model that can be loaded. */
final class FolderKinds {
    private static final int MAX_ENTRIES = 10_000;
    private static final int MAX_LISTED = 8;

    private FolderKinds() {}

    /** Sorted. */
    static List<String> names(Path folder) {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.limit(MAX_ENTRIES)
                    .map(entry -> entry.getFileName().toString())
                    .sorted()
                    .toList();
        } catch (IOException e) {
            throw JsonFiles.unreadable(folder, e);
        }
    }

    /** @param lack what to say of a folder that is of no known kind, after its path */
    static ModelFileException refusal(Path folder, String lack) {
        List<String> names = names(folder);
        if (names.isEmpty()) {
            return new ModelFileException(
                    folder + " is empty; check that its volume is mounted and that the download has finished");
        }
        String kind = OtherFormats.describe(names)
                .map(format -> format + baseOfAdapter(folder))
                .or(() -> innerModels(folder, names))
                .orElse(lack);
        return new ModelFileException(folder + " " + kind);
    }

    private static String baseOfAdapter(Path folder) {
        String base = JsonFiles.readOptionalObject(folder.resolve(OtherFormats.ADAPTER_CONFIG))
                .path("base_model_name_or_path")
                .asText("");
        return base.isEmpty() ? "" : " (its base is " + base + ")";
    }

    /** As in a trainer's output folder, or at the top of a hub cache. */
    private static Optional<String> innerModels(Path folder, List<String> names) {
        String inner = names.stream()
                .filter(name -> Stream.of("config.json", "snapshots", OtherFormats.ADAPTER_CONFIG)
                        .anyMatch(mark -> Files.exists(folder.resolve(name).resolve(mark))))
                .limit(MAX_LISTED)
                .collect(Collectors.joining(", "));
        return inner.isEmpty()
                ? Optional.empty()
                : Optional.of("is not a model, but holds some; give one of its folders, such as " + inner);
    }
}
