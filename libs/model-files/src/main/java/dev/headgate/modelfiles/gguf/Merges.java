package dev.headgate.modelfiles.gguf;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** The pairs that BPE joins, the first to be joined first. */
final class Merges {
    private static final String KEY = "tokenizer.ggml.merges";

    /** SentencePiece's own limit on a piece. Trying every split of a token takes its length squared. */
    private static final int MAX_PIECE_CHARS = 512;

    private static final int MAX_MERGES = 1 << 22;

    record Pair(String left, String right) {}

    private record Scored(Pair pair, float score) {}

    private Merges() {}

    /** The native library does not always survive a pair that is outside the vocabulary, so each is checked. */
    static List<Pair> listed(Metadata metadata, Set<String> vocabulary) {
        var pairs = new ArrayList<Pair>();
        for (String merge : metadata.texts(KEY)) {
            int space = merge.indexOf(' ', 1);
            var pair = new Pair(merge.substring(0, Math.max(0, space)), merge.substring(space + 1));
            if (!joins(pair, vocabulary) || !vocabulary.contains(pair.left() + pair.right())) {
                throw GgufException.damaged(
                        metadata.file(),
                        KEY + " has " + GgufException.quote(merge) + ", which does not join two tokens into a third");
            }
            pairs.add(pair);
        }
        return pairs;
    }

    /** SentencePiece lists none: it joins whichever neighbours make the token with the best score. */
    static List<Pair> byScore(Metadata metadata, List<String> tokens, IntPredicate isPiece, Set<String> vocabulary) {
        float[] scores = metadata.numbers("tokenizer.ggml.scores", tokens.size());
        // A file made from a tokenizer.json has one score for all, and its ids are in the order of the merges.
        boolean scored = IntStream.range(0, scores.length).anyMatch(id -> scores[id] != scores[0]);
        var merges = new ArrayList<Scored>();
        for (int id = 0; id < tokens.size(); id++) {
            String token = tokens.get(id);
            int length = isPiece.test(id) && token.length() <= MAX_PIECE_CHARS ? token.length() : 0;
            for (int cut = 1; cut < length; cut++) {
                var pair = new Pair(token.substring(0, cut), token.substring(cut));
                if (joins(pair, vocabulary)) {
                    merges.add(new Scored(pair, scored ? scores[id] : (float) -id));
                }
            }
            if (merges.size() > MAX_MERGES) {
                throw GgufException.damaged(metadata.file(), "its tokens make over " + MAX_MERGES + " merges");
            }
        }
        return merges.stream()
                .sorted(Comparator.comparingDouble(Scored::score)
                        .thenComparingInt(merge -> merge.pair().left().length())
                        .thenComparingInt(merge -> merge.pair().right().length())
                        .reversed())
                .map(Scored::pair)
                .toList();
    }

    private static boolean joins(Pair pair, Set<String> vocabulary) {
        return vocabulary.contains(pair.left()) && vocabulary.contains(pair.right());
    }
}
