package dev.headgate.router.api.pipeline.tools;

import static java.util.Objects.requireNonNull;

import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Sorts a reply's text into reasoning, content and calls. It decides character by character, so the result does not
 * depend on where the text was cut. A block of calls is ordinary text if it goes wrong before its first name.
 */
public final class ReplySplitter {
    /** @param names of the tools that may be called */
    public record Calls(CallFormat format, Set<String> names, int most) {}

    private enum Phase {
        /** It may yet turn out to start with reasoning. */
        OPENING,
        REASONING,
        /** Nothing but white space has come of the answer. */
        BEFORE_ANSWER,
        ANSWER,
        BLOCK
    }

    private record Blocks(CallFormat format, MarkerScanner start, CallReader reader) {}

    private final Parts.Builder parts = new Parts.Builder();
    private final MarkerScanner endOfReasoning = new MarkerScanner(Thinking.END);
    private final @Nullable Blocks blocks;

    /** The reply's first characters, or a block's opener. */
    private final StringBuilder held = new StringBuilder();

    private Phase phase;
    private boolean skipsSpace;

    /** @param calls null if none is to be looked for */
    public ReplySplitter(Thinking thinking, @Nullable Calls calls) {
        this.blocks = calls == null
                ? null
                : new Blocks(
                        calls.format(),
                        new MarkerScanner(calls.format().opener()),
                        new CallReader(calls.names(), calls.most(), parts));
        this.skipsSpace = thinking == Thinking.OPEN;
        this.phase = switch (thinking) {
            case NEVER -> Phase.BEFORE_ANSWER;
            case MAYBE -> Phase.OPENING;
            case OPEN -> Phase.REASONING;
        };
    }

    public Parts push(String text) {
        accept(text);
        return parts.take();
    }

    /** Takes the last text, and releases all that was held back. */
    public Parts finish(String text) {
        accept(text);
        if (phase == Phase.OPENING) {
            answerAfterAll();
        }
        if (phase == Phase.REASONING) {
            reasoning(endOfReasoning.takeHeld());
        } else if (blocks != null && phase != Phase.BLOCK) {
            content(blocks.start().takeHeld());
        } else if (blocks != null && !blocks.reader().hasBegun()) {
            content(held + blocks.reader().unread());
        }
        return parts.take();
    }

    public boolean isReasoning() {
        return phase == Phase.REASONING;
    }

    /** Whether the latest call's arguments have not ended. */
    public boolean isInsideCall() {
        return blocks != null && blocks.reader().isInsideCall();
    }

    private void accept(String text) {
        for (int i = 0; i < text.length(); i++) {
            accept(text.charAt(i));
        }
    }

    private void accept(char next) {
        if (skipsSpace && Character.isWhitespace(next)) {
            return;
        }
        skipsSpace = false;
        switch (phase) {
            case OPENING -> open(next);
            case REASONING -> {
                if (endOfReasoning.accept(next, this::reasoning)) {
                    enter(Phase.BEFORE_ANSWER);
                }
            }
            case BEFORE_ANSWER, ANSWER -> answer(next);
            case BLOCK -> read(requireNonNull(blocks).reader(), next);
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
        accept(text);
    }

    private void answer(char next) {
        boolean first = phase == Phase.BEFORE_ANSWER;
        if (!Character.isWhitespace(next)) {
            phase = Phase.ANSWER;
        }
        if (blocks == null || (!first && blocks.format().fillsAnswer())) {
            content(String.valueOf(next));
        } else if (blocks.start().accept(next, this::content)) {
            phase = Phase.BLOCK;
            held.append(blocks.start().takeHeld());
            blocks.reader().startBlock(blocks.format());
        }
    }

    private void read(CallReader reader, char next) {
        switch (reader.accept(next)) {
            case READING -> {}
            case ENDED -> enter(Phase.ANSWER);
            case FAILED -> {
                content(reader.hasBegun() ? "" : held.toString());
                held.setLength(0);
                phase = Phase.ANSWER;
                accept(reader.unread()); // Another block may start in it.
            }
        }
    }

    private void reasoning(String text) {
        parts.add(Parts.Kind.REASONING, text);
    }

    private void content(String text) {
        parts.add(Parts.Kind.CONTENT, text);
    }
}
