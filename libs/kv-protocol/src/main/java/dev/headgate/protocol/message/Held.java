package dev.headgate.protocol.message;

import dev.headgate.protocol.cache.Block;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The start of a sequence that decode has already, and keeps pinned while its transfer session is open. Prefill does
 * not transfer these pages, and may read those that it lacks.
 *
 * @param tail the saved recurrent state, or null without one
 * @param tailPages how many pages lie before that recurrent state
 */
public record Held(List<Sealed> pages, @Nullable Sealed tail, int tailPages) {
    public static final Held NOTHING = new Held(List.of(), null, 0);

    /** A block's place in decode's pool, and its seal. */
    public record Sealed(long offset, int seal) {}

    public Held {
        pages = List.copyOf(pages);
    }

    /** A page, or the recurrent state at that page's end. */
    public @Nullable Sealed find(Block.Kind kind, int page) {
        return switch (kind) {
            case PAGE -> page >= 0 && page < pages.size() ? pages.get(page) : null;
            case TAIL -> page == tailPages - 1 ? tail : null;
        };
    }
}
