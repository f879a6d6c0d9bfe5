package dev.headgate.cli.bench;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Random prompts of token ids, which differ from their first token on so that no prefix cache helps. */
public final class Prompts {
    /**
     * Printable ASCII in byte-level BPE and in SentencePiece vocabularies alike. A model tends to continue such a
     * prompt in ASCII, and some servers fail on output that is not valid UTF-8.
     */
    static final int FIRST_ID = 36;

    static final int LAST_ID = 93;

    /** Random prompts share a token or two by chance; more than this came from somewhere else. */
    public static final int MAX_CACHED_TOKENS = 8;

    private static final String LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

    private final RandomGenerator random;
    private final List<Integer> openings =
            new ArrayList<>(IntStream.rangeClosed(FIRST_ID, LAST_ID).boxed().toList());

    public Prompts(RandomGenerator random) {
        this.random = random;
        Collections.shuffle(openings, random);
    }

    public static IntStream ids(RandomGenerator random, int count) {
        return random.ints(count, FIRST_ID, LAST_ID + 1);
    }

    /** A letter for each id, with spaces between them. Each is one token in the common vocabularies. */
    static String asText(int[] ids) {
        return IntStream.of(ids)
                .mapToObj(id -> String.valueOf(LETTERS.charAt(id % LETTERS.length())))
                .collect(Collectors.joining(" "));
    }

    public int[] next(int tokens) {
        int[] ids = ids(random, tokens).toArray();
        // A first token comes round again only after every other has had its turn.
        Collections.rotate(openings, 1);
        ids[0] = openings.getFirst();
        return ids;
    }
}
