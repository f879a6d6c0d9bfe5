package dev.headgate.router.api.pipeline;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class StopMatcherTest {
    private static final List<String> ALPHABET = List.of("a", "a", "b", "c", "🌊", "🌋");

    @Test
    void releasesWhatAPlainSearchWouldWhereverTheTextIsCut() {
        for (int seed = 0; seed < 3000; seed++) {
            var random = new Random(seed);
            List<String> stops = Stream.generate(() -> randomText(random, 1 + random.nextInt(5)))
                    .limit(random.nextInt(4))
                    .toList();
            String text = randomText(random, random.nextInt(24));
            for (int codePoints = 0; codePoints <= text.codePointCount(0, text.length()); codePoints++) {
                int cut = text.offsetByCodePoints(0, codePoints);
                String head = text.substring(0, cut);
                var matcher = new StopMatcher(stops, false);

                String released = matcher.push(head);
                assertThat(released).as("seed %d, cut %d", seed, cut).isEqualTo(safeToRelease(head, stops));

                released += matcher.push(text.substring(cut)) + matcher.finish();
                assertThat(released).as("seed %d, cut %d", seed, cut).isEqualTo(beforeFirstStop(text, stops));
                assertThat(matcher.stopped()).isEqualTo(stops.stream().anyMatch(text::contains));
            }
        }
    }

    @Test
    void aShortStopInsideALongerOneWinsBecauseItIsCompleteFirst() {
        assertThat(new StopMatcher(List.of("abcd", "bc"), false).push("xabcd")).isEqualTo("xa");
    }

    @Test
    void aLongNearMissHoldsBackOnlyTheLengthOfTheStop() {
        var matcher = new StopMatcher(List.of("a".repeat(255) + "b"), false);
        long released = 0;
        for (int i = 0; i < 100_000; i++) {
            released += matcher.push("a").length();
        }
        assertThat(released).isEqualTo(100_000 - 255);
        assertThat(matcher.push("b") + matcher.finish()).isEmpty();
    }

    private static String randomText(Random random, int length) {
        return random.ints(length, 0, ALPHABET.size()).mapToObj(ALPHABET::get).collect(joining());
    }

    private static String beforeFirstStop(String text, List<String> stops) {
        for (int end = 1; end <= text.length(); end++) {
            for (int start = 0; start < end; start++) {
                if (stops.contains(text.substring(start, end))) {
                    return text.substring(0, start);
                }
            }
        }
        return text;
    }

    private static String safeToRelease(String text, List<String> stops) {
        if (stops.stream().anyMatch(text::contains)) {
            return beforeFirstStop(text, stops);
        }
        for (int start = 0; start < text.length(); start++) {
            String tail = text.substring(start);
            if (stops.stream().anyMatch(stop -> stop.startsWith(tail))) {
                return text.substring(0, start);
            }
        }
        return text;
    }
}
