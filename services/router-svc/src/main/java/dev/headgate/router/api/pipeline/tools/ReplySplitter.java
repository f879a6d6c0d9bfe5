package dev.headgate.router.api.pipeline.tools;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Sorts a reply's text into reasoning, content and calls. It decides character by character, so the result does not
 * depend on where the text was cut. A call is given out whole, once its block has ended and has been read.
 */
public final class ReplySplitter {
    /** What a stretch of text has settled. */
    public record Parts(String reasoning, String content, List<ToolCall> calls) {
        public static Parts ofContent(String content) {
            return new Parts("", content, List.of());
        }
    }

    private enum Phase {
        /** It may yet turn out to start with reasoning. */
        OPENING,
        REASONING,
        /** Nothing but white space has come of the answer. */
        BEFORE_ANSWER,
        ANSWER,
        BLOCK
    }

    private final @Nullable CallSyntax syntax;
    private final MarkerScanner endOfReasoning = new MarkerScanner(Thinking.END);
    private final @Nullable MarkerScanner startOfBlock;
    private final StringBuilder held = new StringBuilder();
    private final StringBuilder reasoning = new StringBuilder();
    private final StringBuilder content = new StringBuilder();
    private final List<ToolCall> calls = new ArrayList<>();
    private int callsLeft;
    private Phase phase;
    private boolean skipsSpace;
    private int blockStart;

    /** @param syntax null if no call is to be looked for */
    public ReplySplitter(Thinking thinking, @Nullable CallSyntax syntax, int mostCalls) {
        this.syntax = syntax;
        this.startOfBlock = syntax == null ? null : new MarkerScanner(syntax.opener());
        this.callsLeft = mostCalls;
        this.skipsSpace = thinking == Thinking.OPEN;
        this.phase = switch (thinking) {
            case NEVER -> Phase.BEFORE_ANSWER;
            case MAYBE -> Phase.OPENING;
            case OPEN -> Phase.REASONING;
        };
    }

    public Parts push(String text) {
        for (int i = 0; i < text.length(); i++) {
            accept(text.charAt(i));
        }
        return take();
    }

    /** Takes the last text, and releases all that was held back. */
    public Parts finish(String text) {
        text.chars().forEach(next -> accept((char) next));
        if (phase == Phase.OPENING) {
            answerAfterAll();
        }
        if (phase == Phase.REASONING) {
            reasoning.append(endOfReasoning.takeHeld());
        } else if (phase == Phase.BLOCK && !readBlock(held.length())) {
            content.append(held);
        } else if (startOfBlock != null) {
            content.append(startOfBlock.takeHeld());
        }
        return take();
    }

    private void accept(char next) {
        if (skipsSpace && Character.isWhitespace(next)) {
            return;
        }
        skipsSpace = false;
        switch (phase) {
            case OPENING -> open(next);
            case REASONING -> {
                if (endOfReasoning.accept(next, reasoning)) {
                    enter(Phase.BEFORE_ANSWER);
                }
            }
            case BEFORE_ANSWER, ANSWER -> answer(next);
            case BLOCK -> {
                String closer = requireNonNull(syntax).closer();
                int end = held.append(next).length() - closer.length();
                if (!closer.isEmpty()
                        && end >= blockStart
                        && held.indexOf(closer, end) == end
                        && (readBlock(end) || readLastBlock(end))) {
                    enter(Phase.ANSWER);
                }
            }
        }
    }

    private void enter(Phase next) {
        phase = next;
        held.setLength(0);
        skipsSpace = true;
    }

    private void open(char next) {
        String start = held.append(next).toString().stripLeading();
        if (start.equals(Thinking.START)) {
            enter(Phase.REASONING);
        } else if (!Thinking.START.startsWith(start) || held.length() > 2 * Thinking.START.length()) {
            answerAfterAll();
        }
    }

    private void answerAfterAll() {
        String text = held.toString();
        held.setLength(0);
        phase = Phase.BEFORE_ANSWER;
        text.chars().forEach(next -> accept((char) next));
    }

    private void answer(char next) {
        boolean seeking = syntax != null
                && (phase == Phase.BEFORE_ANSWER || !syntax.closer().isEmpty());
        if (!Character.isWhitespace(next)) {
            phase = Phase.ANSWER;
        }
        if (!seeking || startOfBlock == null) {
            content.append(next);
        } else if (startOfBlock.accept(next, content)) {
            phase = Phase.BLOCK;
            blockStart = held.append(startOfBlock.takeHeld()).length();
        }
    }

    /** What comes before the last opener is then text, so that one bad call does not take the good ones with it. */
    private boolean readLastBlock(int end) {
        String opener = requireNonNull(syntax).opener();
        int first = blockStart;
        int last = held.lastIndexOf(opener, end - opener.length());
        blockStart = last + opener.length();
        if (blockStart > first && readBlock(end)) {
            content.append(held, 0, last);
            return true;
        }
        blockStart = first;
        return false;
    }

    private boolean readBlock(int end) {
        List<ToolCall> read = requireNonNull(syntax).read(held.substring(blockStart, end));
        List<ToolCall> wanted = read.subList(0, Math.min(callsLeft, read.size()));
        callsLeft -= wanted.size();
        calls.addAll(wanted);
        return !read.isEmpty();
    }

    private Parts take() {
        var parts = new Parts(reasoning.toString(), content.toString(), List.copyOf(calls));
        reasoning.setLength(0);
        content.setLength(0);
        calls.clear();
        return parts;
    }
}
