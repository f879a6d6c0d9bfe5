package dev.headgate.e2e.harness;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The line in which a router logged a request's ending. */
public record Logged(String id, String line) {
    private static final Pattern ENDING = Pattern.compile("(?m) request (\\S+) .*\\bcause=.*\n");

    public static List<Logged> all(Command router) {
        return ENDING.matcher(router.output())
                .results()
                .map(match -> new Logged(match.group(1), match.group()))
                .toList();
    }

    /** Waits for the one line of a call that has been answered. */
    public static Logged of(Call call, Command router) {
        String id = call.response().requestId();
        Poll.eventually(() -> assertThat(all(router))
                .filteredOn(ending -> ending.id.equals(id))
                .hasSize(1));
        return all(router).stream()
                .filter(ending -> ending.id.equals(id))
                .findFirst()
                .orElseThrow();
    }

    public String field(String name) {
        Matcher field = Pattern.compile(" " + name + "=(\\S+)").matcher(line);
        assertThat(field.find()).as("%s in %s", name, line).isTrue();
        return field.group(1);
    }

    public int attempts() {
        return Integer.parseInt(field("attempts"));
    }
}
