package dev.headgate.modelfiles.gguf;

import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A GGUF file cannot be used. The message names the file, the cause and the fix. */
public final class GgufException extends RuntimeException {
    private static final long serialVersionUID = 1L;
    private static final int MAX_QUOTED_CHARS = 60;

    GgufException(String message) {
        this(message, null);
    }

    GgufException(String message, @Nullable Throwable cause) {
        super(message, cause);
    }

    public static GgufException damaged(Path file, String problem) {
        return new GgufException(file + " is damaged: " + problem + "; delete it and download it again");
    }

    public static GgufException truncated(Path file, long fileBytes, long neededBytes) {
        return new GgufException(
                "%s is truncated: it has %s bytes but needs at least %s; delete it and download it again"
                        .formatted(file, fileBytes, neededBytes));
    }

    /** @param instead what Headgate does run */
    public static GgufException unsupported(Path file, String what, String instead) {
        return new GgufException("%s: %s is not supported; %s".formatted(file, what, instead));
    }

    /** For text from a file, which may be of any length. */
    static String quote(String text) {
        return '"' + (text.length() > MAX_QUOTED_CHARS ? text.substring(0, MAX_QUOTED_CHARS) + "..." : text) + '"';
    }

    @Override
    public String getMessage() {
        return Objects.requireNonNull(super.getMessage());
    }
}
