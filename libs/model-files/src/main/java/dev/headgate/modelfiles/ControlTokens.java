package dev.headgate.modelfiles;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Keeps the control tokens that are spelled in a message from becoming those tokens. Each spelling gets a mark inside
 * it, which passes through the chat template, and the text is then encoded in the pieces between the marks. Thread-safe.
 */
public final class ControlTokens {
    /** Noncharacters, which Unicode sets aside for such use. A mark in a message is itself split by one, and so survives. */
    static final String CUT = "\uFDD0\uFDD1";

    private static final class Branch {
        final Map<Character, Branch> next = new HashMap<>();
        boolean ends;
    }

    private final Branch root = new Branch();

    ControlTokens(List<String> spellings) {
        add(CUT);
        spellings.stream()
                .filter(spelling -> spelling.codePointCount(0, spelling.length()) > 1)
                .forEach(this::add);
    }

    private void add(String spelling) {
        Branch branch = root;
        for (int i = 0; i < spelling.length(); i++) {
            branch = branch.next.computeIfAbsent(spelling.charAt(i), _ -> new Branch());
        }
        branch.ends = true;
    }

    /** The result is for {@link Tokenizer#encodeDefused}. */
    public String defuse(String text) {
        var defused = new StringBuilder();
        int copied = 0;
        for (int at = 0; at < text.length(); at++) {
            if (startsOne(text, at)) {
                int cut = text.offsetByCodePoints(at, 1);
                defused.append(text, copied, cut).append(CUT);
                copied = cut;
            }
        }
        return copied == 0 ? text : defused.append(text, copied, text.length()).toString();
    }

    private boolean startsOne(String text, int start) {
        Branch branch = root;
        for (int at = start; branch != null && !branch.ends && at < text.length(); at++) {
            branch = branch.next.get(text.charAt(at));
        }
        return branch != null && branch.ends;
    }
}
