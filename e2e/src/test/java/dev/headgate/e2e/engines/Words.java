package dev.headgate.e2e.engines;

import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.regex.Pattern;

/**
 * The fakes' model. A token is a word, and the next one depends on all those before it, so a reply that is continued from
 * its text or its ids equals an unbroken one. It answers in the words {@code w1000} to {@code w1999}.
 */
public final class Words {
    private static final int FIRST_ANSWER_ID = 1000;
    private static final int ANSWER_IDS = 1000;
    private static final int OTHER_IDS = 100_000;
    private static final Pattern WORD = Pattern.compile("\\S+");
    private static final Pattern ANSWER_WORD = Pattern.compile("w1\\d{3}");

    private Words() {}

    /** The first tokens of the first choice after a plain prompt. */
    public static String completion(String prompt, int tokens) {
        return answer(ids(prompt), tokens);
    }

    /** The first tokens of the first choice after one message of the user's. */
    public static String chat(String message, int tokens) {
        return answer(ids(turn("user", message) + turn("assistant", "")), tokens);
    }

    public static List<Integer> ids(String text) {
        return WORD.matcher(text).results().map(word -> id(word.group())).toList();
    }

    private static int id(String word) {
        return ANSWER_WORD.matcher(word).matches()
                ? Integer.parseInt(word.substring(1))
                : FIRST_ANSWER_ID + ANSWER_IDS + Math.floorMod(word.hashCode(), OTHER_IDS);
    }

    static String text(List<Integer> ids) {
        return ids.stream().map(id -> " w" + id).collect(joining());
    }

    /** The chat template. A part that is not text, such as an image, is one token. */
    static List<Integer> template(JsonNode messages, boolean continueLast) {
        var text = new StringBuilder();
        for (JsonNode message : messages) {
            JsonNode content = message.path("content");
            String parts = content.valueStream()
                    .map(part -> part.path("text").asText("<media>"))
                    .collect(joining(" "));
            text.append(turn(message.path("role").asText(), content.isArray() ? parts : content.asText("")));
        }
        return ids(continueLast ? text.toString() : text + turn("assistant", ""));
    }

    private static String turn(String role, String content) {
        return " <" + role + "> " + content;
    }

    private static String answer(List<Integer> prompt, int tokens) {
        var sequence = new Sequence(prompt, 0);
        while (sequence.output.size() < tokens) {
            sequence.advance();
        }
        return text(sequence.output);
    }

    static long hash(long before, int id) {
        return new SplittableRandom(before * 31 + id).nextLong();
    }

    /** One choice of one prompt. */
    static final class Sequence {
        final List<Integer> prompt;
        final List<Integer> output = new ArrayList<>();
        String finishReason;

        /** How many words of an answer it ends in, with any at the end of its prompt. */
        int answered;

        private long hash;

        Sequence(List<Integer> prompt, int sample) {
            this.prompt = prompt;
            hash = sample;
            prompt.forEach(this::append);
        }

        void advance() {
            output.add(FIRST_ANSWER_ID + Math.floorMod(hash, ANSWER_IDS));
            append(output.getLast());
        }

        List<Integer> newest() {
            return List.of(output.getLast());
        }

        private void append(int id) {
            hash = hash(hash, id);
            answered = id >= FIRST_ANSWER_ID && id < FIRST_ANSWER_ID + ANSWER_IDS ? answered + 1 : 0;
        }
    }
}
