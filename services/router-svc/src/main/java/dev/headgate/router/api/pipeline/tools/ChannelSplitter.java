package dev.headgate.router.api.pipeline.tools;

import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Splits a reply of {@link Channels} by the headers of its messages. */
final class ChannelSplitter implements ReplySplitter {
    private static final int MOST_HEADER_CHARS = 512;

    private static final Pattern HEADER_START = Pattern.compile("\\s*+(<\\|.*|to=.*|<|to?)?", Pattern.DOTALL);

    private final Parts.Builder parts = new Parts.Builder();
    private final StringBuilder header = new StringBuilder();
    private final MarkerScanner end = new MarkerScanner(Channels.END);
    private final @Nullable Calls calls;
    private final CallReader reader;

    /** Of the message under way; null in a header. */
    private Parts.@Nullable Kind kind;

    ChannelSplitter(@Nullable Calls calls) {
        this.calls = calls;
        this.reader = new CallReader(Set.of(), calls == null ? 0 : calls.most(), parts);
    }

    @Override
    public Parts push(String text) {
        accept(text);
        return parts.take();
    }

    @Override
    public Parts finish(String text) {
        accept(text);
        pass(end.takeHeld());
        return parts.take();
    }

    @Override
    public boolean isReasoning() {
        return kind == Parts.Kind.REASONING;
    }

    @Override
    public boolean isInsideCall() {
        return reader.isInsideCall();
    }

    private void accept(String text) {
        for (int i = 0; i < text.length(); i++) {
            char next = text.charAt(i);
            if (kind == null) {
                header.append(next);
                readHeader();
            } else if (kind == Parts.Kind.ARGUMENTS && reader.isReading()) {
                reader.accept(next);
            } else if (end.accept(next, this::pass)) {
                end.takeHeld();
                kind = null;
            }
        }
    }

    private void readHeader() {
        String text = header.toString();
        if (text.endsWith(Channels.BODY)) {
            header.setLength(0);
            if (calls != null && text.contains(calls.format().opener())) {
                kind = Parts.Kind.ARGUMENTS;
                reader.start(calls.format().read(reader));
                accept(text.substring(text.indexOf(calls.format().opener())
                        + calls.format().opener().length()));
            } else {
                kind = text.contains("<|channel|>analysis") ? Parts.Kind.REASONING : Parts.Kind.CONTENT;
            }
        } else if (text.length() > MOST_HEADER_CHARS
                || !HEADER_START.matcher(text).matches()) {
            // The model left the header out.
            header.setLength(0);
            kind = Parts.Kind.CONTENT;
            accept(text);
        }
    }

    private void pass(String text) {
        if (kind == Parts.Kind.REASONING || kind == Parts.Kind.CONTENT) {
            parts.add(kind, text);
        }
    }
}
