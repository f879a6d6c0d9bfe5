package dev.headgate.router.workers.engine;

import dev.headgate.protocol.cache.Block;
import dev.headgate.protocol.cache.TokenChain;
import java.util.LinkedHashSet;
import java.util.SequencedSet;

/** The prefixes that an engine has been sent lately, and so may have cached. Its replies say how far that holds. */
final class SentPrefixes {
    static final int PAGE_TOKENS = 64;

    /** Two million tokens, in about 2 MB. */
    private static final int MOST_PAGES = 1 << 15;

    /** Enough to keep a conversation on one engine, and so to find out when its cache works again. */
    private static final double LEAST_TRUST = 0.1;

    /** Oldest first. */
    private final SequencedSet<Long> pages = new LinkedHashSet<>();

    private double trust = 1;

    /** How many leading tokens were sent before. */
    int matched(TokenChain tokens) {
        int page = 0;
        while (page < tokens.reusablePages() && pages.contains(key(tokens, page))) {
            page++;
        }
        return page * PAGE_TOKENS;
    }

    /** How many of those the engine is expected to have kept. */
    int expected(int matched) {
        return (int) (matched * trust);
    }

    /** From the end, so that a prefix outlives what follows it. */
    void add(TokenChain tokens) {
        for (int page = tokens.reusablePages() - 1; page >= 0; page--) {
            pages.addLast(key(tokens, page));
        }
        while (pages.size() > MOST_PAGES) {
            pages.removeFirst();
        }
    }

    /** For a prompt that was not computed after all. */
    void remove(TokenChain tokens, int fromToken) {
        for (int page = fromToken / PAGE_TOKENS; page < tokens.reusablePages(); page++) {
            pages.remove(key(tokens, page));
        }
    }

    void onReply(double matchedTokens, double cachedTokens) {
        if (matchedTokens > 0) {
            trust = Math.clamp(0.8 * trust + 0.2 * cachedTokens / matchedTokens, LEAST_TRUST, 1);
        }
    }

    void clear() {
        pages.clear();
    }

    private static long key(TokenChain tokens, int page) {
        return tokens.key(Block.Kind.PAGE, page).brief();
    }
}
