package dev.headgate.router.api.pipeline.tools;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A stretch of a reply's text, sorted by kind, in the order in which the model wrote it. */
public record Parts(List<Piece> pieces) {
    public enum Kind {
        REASONING,
        CONTENT,
        /** A call begins. The text is its tool's name. */
        CALL,
        /** More of the JSON of the latest call, which may have begun in an earlier stretch. */
        ARGUMENTS
    }

    /** @param id of a call, if another engine gave it one */
    public record Piece(Kind kind, String text, @Nullable String id) {}

    public String reasoning() {
        return text(Kind.REASONING);
    }

    public String content() {
        return text(Kind.CONTENT);
    }

    /** How many begin here. */
    public int calls() {
        return (int) pieces.stream().filter(piece -> piece.kind() == Kind.CALL).count();
    }

    private String text(Kind kind) {
        return pieces.stream()
                .filter(piece -> piece.kind() == kind)
                .map(Piece::text)
                .collect(Collectors.joining());
    }

    public static Parts joined(Stream<Parts> stretches) {
        var all = new Builder();
        stretches.flatMap(parts -> parts.pieces.stream()).forEach(piece -> {
            if (piece.kind() == Kind.CALL) {
                all.call(piece.text(), piece.id());
            } else {
                all.add(piece.kind(), piece.text());
            }
        });
        return all.take();
    }

    /** Joins neighbours of one kind, so that the pieces do not depend on where a text was cut. */
    public static final class Builder {
        private final List<Piece> pieces = new ArrayList<>();
        private final StringBuilder open = new StringBuilder();
        private Kind openKind = Kind.CONTENT;

        public void add(Kind kind, CharSequence text) {
            if (!text.isEmpty()) {
                if (kind != openKind) {
                    close();
                    openKind = kind;
                }
                open.append(text);
            }
        }

        public void call(String name, @Nullable String id) {
            close();
            pieces.add(new Piece(Kind.CALL, name, id));
        }

        /** What was added since the last time. */
        public Parts take() {
            close();
            var parts = new Parts(List.copyOf(pieces));
            pieces.clear();
            return parts;
        }

        private void close() {
            if (!open.isEmpty()) {
                pieces.add(new Piece(openKind, open.toString(), null));
                open.setLength(0);
            }
        }
    }
}
