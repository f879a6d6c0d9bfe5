package dev.headgate.protocol.message;

import java.util.List;

/**
 * The byte strings that an output may be. Nodes name each other by their place in the list, and may form cycles. Every
 * node that the root reaches matches something, so no prefix is a dead end.
 *
 * @param digest equal for equal grammars
 */
public record Grammar(String digest, List<Node> nodes, int root) {
    public static final int UNBOUNDED = -1;

    /** What a node's values mean. */
    public enum Kind {
        /** One byte, in any of these pairs of a lowest and a highest. */
        BYTE,
        /** These bytes. */
        TEXT,
        /** These nodes, one after another. */
        SEQUENCE,
        /** One of these nodes. */
        CHOICE,
        /** A node, then the least and the most times that it comes. */
        REPEAT
    }

    public record Node(Kind kind, int[] values) {}
}
