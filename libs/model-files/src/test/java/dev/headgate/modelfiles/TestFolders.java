package dev.headgate.modelfiles;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** Model folders for tests. */
final class TestFolders {
    private TestFolders() {}

    static ModelFolder fixture(String name) {
        return ModelFolder.local(Path.of(System.getProperty("headgate.root"), "fixtures", name));
    }

    /** Writes the files, over an empty configuration. */
    static ModelFolder with(Path folder, Map<String, String> files) {
        try {
            Files.writeString(folder.resolve("config.json"), "{}");
            for (var file : files.entrySet()) {
                Files.createDirectories(folder.resolve(file.getKey()).getParent());
                Files.writeString(folder.resolve(file.getKey()), file.getValue());
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return ModelFolder.local(folder);
    }
}
