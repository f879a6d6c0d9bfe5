package dev.headgate.router.api.pipeline.tools;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Reads one block of calls as its characters come, and passes names and arguments on at once. A {@link CallFormat}
 * strings its steps together. Arguments are not checked here, since the request's grammar has seen to that.
 */
public final class CallReader {
    private static final int MOST_MARKUP_CHARS = 2048;

    public interface Step {
        /** The step for the following character; null to stay with this one. */
        @Nullable
        Step after(char next);
    }

    record Markup(Pattern pattern, Function<MatchResult, Step> then) {}

    static final Step ENDED = _ -> null;
    static final Step FAILED = _ -> null;

    enum State {
        READING,
        ENDED,
        FAILED
    }

    private final Set<String> names;
    private final Parts.Builder parts;

    /** What has come since the last thing that was understood as part of a call. */
    private final StringBuilder unread = new StringBuilder();

    private Step step = FAILED;
    private int callsLeft;
    private boolean begun;
    private boolean insideCall;

    CallReader(Set<String> names, int mostCalls, Parts.Builder parts) {
        this.names = names;
        this.callsLeft = mostCalls;
        this.parts = parts;
    }

    void start(Step first) {
        unread.setLength(0);
        begun = false;
        step = first;
    }

    boolean isReading() {
        return !step.equals(ENDED) && !step.equals(FAILED);
    }

    State accept(char next) {
        unread.append(next);
        step = requireNonNullElse(step.after(next), step);
        return step.equals(ENDED) ? State.ENDED : step.equals(FAILED) ? State.FAILED : State.READING;
    }

    /** Whether this block has had a call, after which it can no longer pass for text. */
    boolean hasBegun() {
        return begun;
    }

    boolean isInsideCall() {
        return insideCall && callsLeft >= 0;
    }

    String unread() {
        return unread.toString();
    }

    boolean offers(String name) {
        return names.contains(name);
    }

    void beginCall(String name) {
        begun = true;
        insideCall = true;
        if (--callsLeft >= 0) {
            parts.call(name, null);
        }
        unread.setLength(0);
    }

    void arguments(CharSequence json) {
        if (callsLeft >= 0) {
            parts.add(Parts.Kind.ARGUMENTS, json);
        }
        unread.setLength(0);
    }

    void endCall() {
        insideCall = false;
        unread.setLength(0);
    }

    /** Goes on with the first of these that matches, and fails once none can. */
    @SuppressWarnings("JdkObsolete") // This is the streaming use that hitEnd is for.
    Step expect(Markup... options) {
        var seen = new StringBuilder();
        return next -> {
            seen.append(next);
            boolean possible = false;
            for (Markup option : options) {
                Matcher matcher = option.pattern().matcher(seen);
                if (matcher.matches()) {
                    return option.then().apply(matcher);
                }
                possible |= matcher.hitEnd();
            }
            return possible && seen.length() < MOST_MARKUP_CHARS ? null : FAILED;
        };
    }

    /** Passes a JSON value on without its white space, up to an {@code end} that is not part of it. */
    Step json(char end, Supplier<Step> then) {
        return json(end, false, then);
    }

    /** Begins a call whose arguments are the JSON object that comes next, and ends it at that object's closing brace. */
    Step call(String name, Supplier<Step> then) {
        beginCall(name);
        return json('}', true, () -> {
            endCall();
            return then.get();
        });
    }

    private Step json(char end, boolean endsWithBrace, Supplier<Step> then) {
        return new Step() {
            private int depth;
            private boolean inString;
            private boolean escaped;

            @Override
            public @Nullable Step after(char next) {
                if (inString) {
                    inString = escaped || next != '"';
                    escaped = !escaped && next == '\\';
                    arguments(next < ' ' ? escape(String.valueOf(next)) : String.valueOf(next));
                } else if (next == end && depth == 0) {
                    return then.get();
                } else if (!Character.isWhitespace(next)) {
                    inString = next == '"';
                    depth += next == '{' || next == '[' ? 1 : next == '}' || next == ']' ? -1 : 0;
                    arguments(String.valueOf(next));
                    return endsWithBrace && next == end && depth == 0 ? then.get() : null;
                }
                return null;
            }
        };
    }

    /** Passes raw text on as a JSON string, up to an {@code end} whose first character does not recur in it. */
    Step text(String end, Supplier<Step> then) {
        var held = new StringBuilder();
        arguments("\"");
        return next -> {
            if (end.charAt(held.length()) != next) {
                arguments(escape(held.toString()));
                held.setLength(0);
            }
            if (end.charAt(held.length()) != next) {
                arguments(escape(String.valueOf(next)));
            } else if (held.append(next).length() == end.length()) {
                arguments("\"");
                return then.get();
            }
            return null;
        };
    }

    /** Hands {@code step} a character that was read to choose it. */
    static Step startingWith(char first, Step step) {
        return requireNonNullElse(step.after(first), step);
    }

    static String escape(String text) {
        return new String(JsonStringEncoder.getInstance().quoteAsString(text));
    }
}
