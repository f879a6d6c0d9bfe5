package dev.headgate.protocol.cache;

import org.jspecify.annotations.Nullable;

/**
 * The prefix that gives a worker its first token soonest. Workers act on it, and routers predict with it.
 *
 * @param loadSeconds the time to bring it to the device
 * @param deepest the furthest tier that it needs
 */
public record Reuse(int tokens, double loadSeconds, Tier deepest) {
    public static final Reuse NONE = new Reuse(0, 0, Tier.DEVICE);

    /** What one worker has of one sequence. */
    public interface Holdings {
        /** The nearest tier that has the page, or the recurrent state at its end. */
        @Nullable
        Tier find(Block.Kind kind, int page);

        double secondsPerByte(Tier tier);

        /** The time to compute the sequence from this token on. */
        double computeSeconds(int fromToken);
    }

    /** Stops short of blocks that would take longer to load than to compute. */
    public static Reuse best(CacheLayout layout, int reusablePages, Holdings holdings) {
        long pageBytes = layout.blockBytes(Block.Kind.PAGE);
        long stateBytes = layout.blockBytes(Block.Kind.TAIL);
        Reuse best = NONE;
        double bestSeconds = holdings.computeSeconds(0);
        Reuse pages = NONE;
        for (int page = 0; page < reusablePages; page++) {
            Tier tier = holdings.find(Block.Kind.PAGE, page);
            if (tier == null) {
                break;
            }
            pages = pages.plus(layout.pageTokens(), pageBytes * holdings.secondsPerByte(tier), tier);
            Tier state = layout.tail() == null ? Tier.DEVICE : holdings.find(Block.Kind.TAIL, page);
            if (state != null) {
                Reuse whole = pages.plus(0, stateBytes * holdings.secondsPerByte(state), state);
                double seconds = whole.loadSeconds + holdings.computeSeconds(whole.tokens);
                if (seconds <= bestSeconds || whole.deepest == Tier.DEVICE) {
                    best = whole;
                    bestSeconds = seconds;
                }
            }
        }
        return best;
    }

    public Reuse plus(int moreTokens, double seconds, Tier from) {
        return new Reuse(tokens + moreTokens, loadSeconds + seconds, from.compareTo(deepest) > 0 ? from : deepest);
    }
}
