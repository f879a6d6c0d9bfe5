package dev.headgate.modelfiles;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Optional;

/** Reads the text files of a model folder, and words the ways in which that fails. */
final class JsonFiles {
    /** Python writes {@code Infinity} and {@code NaN} into configurations. */
    static final JsonMapper MAPPER = JsonMapper.builder()
            .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
            .build();

    private static final long MAX_FILE_BYTES = 128L << 20;
    private static final String LFS_POINTER = "version https://git-lfs";
    private static final String BYTE_ORDER_MARK = "\uFEFF";

    private JsonFiles() {}

    /** A broken link counts, so that reading it fails with its cause, and is not taken for a file left out. */
    static boolean isPresent(Path file) {
        return Files.exists(file, LinkOption.NOFOLLOW_LINKS);
    }

    static String readText(Path file) {
        try {
            if (Files.size(file) > MAX_FILE_BYTES) {
                throw damaged(file, "it is larger than " + (MAX_FILE_BYTES >> 20) + " MiB");
            }
            rejectLfsPointer(file);
            String text = new String(Files.readAllBytes(file), UTF_8);
            return text.startsWith(BYTE_ORDER_MARK) ? text.substring(1) : text;
        } catch (IOException e) {
            throw unreadable(file, e);
        }
    }

    static ObjectNode readObject(Path file) {
        try {
            if (!(MAPPER.readTree(readText(file)) instanceof ObjectNode json)) {
                throw damaged(file, "it does not hold a JSON object");
            }
            return json;
        } catch (JsonProcessingException e) {
            throw unreadable(file, e);
        }
    }

    /** Names a key that one object of a valid file has twice. The last counts, as in Python. */
    static Optional<String> repeatedKey(Path file) {
        try {
            MAPPER.reader().with(JsonParser.Feature.STRICT_DUPLICATE_DETECTION).readTree(readText(file));
            return Optional.empty();
        } catch (JsonProcessingException e) {
            return Optional.of(e.getOriginalMessage() + position(e));
        }
    }

    /** An absent file reads as an empty object. */
    static JsonNode readOptionalObject(Path file) {
        return isPresent(file) ? readObject(file) : MAPPER.createObjectNode();
    }

    static void rejectLfsPointer(Path file) throws IOException {
        try (var in = Files.newInputStream(file)) {
            if (new String(in.readNBytes(LFS_POINTER.length()), US_ASCII).equals(LFS_POINTER)) {
                throw new ModelFileException(
                        file + " is a git-lfs pointer, not the file itself; run `git lfs pull` in its folder");
            }
        }
    }

    static ModelFileException damaged(Path file, String problem) {
        return new ModelFileException(file + " is damaged: " + problem + "; delete it and download it again");
    }

    static ModelFileException unreadable(Path file, IOException cause) {
        return switch (cause) {
            case NoSuchFileException _
            when Files.isSymbolicLink(file) ->
                new ModelFileException(
                        file + " is a broken link; a snapshot of the Hugging Face cache links to ../../blobs, so mount"
                                + " or copy the whole cache, not the snapshot alone",
                        cause);
            case NoSuchFileException _ ->
                new ModelFileException(file + " is missing; copy or download the complete model folder", cause);
            case JsonProcessingException json -> damaged(file, "invalid JSON" + position(json));
            default -> new ModelFileException("cannot read " + file + " (" + cause + "); check its permissions", cause);
        };
    }

    private static String position(JsonProcessingException e) {
        var at = e.getLocation();
        return at == null ? "" : " at line " + at.getLineNr() + ", column " + at.getColumnNr();
    }
}
