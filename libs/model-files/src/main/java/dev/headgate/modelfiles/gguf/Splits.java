package dev.headgate.modelfiles.gguf;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Finds the files of one model from any of them, and checks that they belong together. */
final class Splits {
    private static final int MAX_SPLITS = 99_999;

    private Splits() {}

    static List<GgufFile> locate(Path anyFile) {
        List<String> names = GgufFiles.parts(anyFile.getFileName().toString());
        var files = new ArrayList<GgufFile>();
        for (String name : names) {
            Path file = anyFile.resolveSibling(name);
            if (!Files.exists(file)) {
                throw new GgufException("%s is missing; the model is split into %s files, which must be in one folder"
                        .formatted(file, names.size()));
            }
            files.add(new GgufFile.Local(file));
        }
        return files;
    }

    /** The first has the model's keys. */
    static List<Header> read(List<GgufFile> files) {
        var headers = new ArrayList<Header>();
        int tensors = 0;
        for (GgufFile file : files) {
            Header header = Header.read(file);
            requirePlace(header.metadata(), headers.size(), files.size());
            headers.add(header);
            tensors += header.tensors().size();
            if (tensors > Header.MAX_TENSORS) {
                throw GgufException.damaged(file.path(), "the model has over " + Header.MAX_TENSORS + " tensors");
            }
        }
        Metadata first = headers.getFirst().metadata();
        int announced = first.integer("split.tensors.count", 0, Integer.MAX_VALUE, tensors);
        if (files.size() > 1 && announced != tensors) {
            throw new GgufException("%s announces %s tensors, but its splits hold %s; download all of them again"
                    .formatted(first.file(), announced, tensors));
        }
        return headers;
    }

    private static void requirePlace(Metadata metadata, int index, int files) {
        // A file that was merged from splits says that it has none.
        int count = Math.max(1, metadata.integer("split.count", 0, MAX_SPLITS, 1));
        int number = metadata.integer("split.no", 0, MAX_SPLITS, 0);
        if (count != files || number != index) {
            throw new GgufException(
                    "%s is split %s of %s, which is not what its name says; keep the names as published, such as NAME-00001-of-00003.gguf"
                            .formatted(metadata.file(), number + 1, count));
        }
    }
}
