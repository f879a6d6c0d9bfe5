package dev.headgate.router.api.pipeline.tools;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;

/** Splits a reply at its tags. A block of calls is ordinary text if it goes wrong before its first name. */
final class TagSplitter implements ReplySplitter {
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
    private final String startOfReasoning;
    private final MarkerScanner endOfReasoning;
    private final @Nullable Blocks blocks;

    /** The reply's first characters, or a block's opener. */
    private final StringBuilder held = new StringBuilder();

    private Phase phase;
    private boolean skipsSpace;

    TagSplitter(ThinkingTags thinking, @Nullable Calls calls) {
        this.startOfReasoning = thinking.start();
        this.endOfReasoning = new MarkerScanner(thinking.end());
        this.blocks = calls == null
                ? null
                : new Blocks(
                        calls.format(),
                        new MarkerScanner(calls.format().opener()),
                        new CallReader(calls.names(), calls.most(), parts));
        this.skipsSpace = thinking.state() == ThinkingTags.State.OPEN;
        this.phase = switch (thinking.state()) {
            case NEVER -> Phase.BEFORE_ANSWER;
            case MAYBE -> Phase.OPENING;
            case OPEN -> Phase.REASONING;
        };
    }

    @Override
    public Parts push(String text) {
        accept(text);
        return parts.take();
    }

    @Override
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

    @Override
    public boolean isReasoning() {
        return phase == Phase.REASONING;
    }

    @Override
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
        if (start.equals(startOfReasoning)) {
            enter(Phase.REASONING);
        } else if (!startOfReasoning.startsWith(start) || held.length() > 2 * startOfReasoning.length()) {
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
            blocks.reader().start(blocks.format().read(blocks.reader()));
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
