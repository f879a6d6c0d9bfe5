package dev.headgate.protocol.message;

import com.fasterxml.jackson.annotation.JsonTypeInfo;
import dev.headgate.protocol.cache.Block;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What prefill answers in a transfer session. */
@JsonTypeInfo(use = JsonTypeInfo.Id.SIMPLE_NAME, property = "type")
public sealed interface FromPrefill permits FromPrefill.Announce, FromPrefill.Confirm, Failure {

    /**
     * Blocks that are final and pinned. The announcement that holds the first tokens is the last.
     *
     * @param exposure only in a transfer session's first announcement
     */
    record Announce(
            Progress progress,
            List<Block> blocks,
            List<Token> firstTokens,
            @Nullable Exposure exposure) implements FromPrefill {}

    /** The lease never lapsed: every block stayed pinned from its announcement until the release. */
    record Confirm() implements FromPrefill {}
}
